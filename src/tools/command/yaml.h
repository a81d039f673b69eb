#pragma once

#include <string>
#include <vector>

namespace plumb::cli {

/// A key of a YAML file with its value, all as text.
struct YamlEntry {
  std::string key;
  int line = 0;
  /// One for a scalar, several for a list, and none for an empty value or a map.
  std::vector<std::string> values;
  std::vector<YamlEntry> children;

  /// The key in lower case, with '_' for '-' and blanks.
  std::string plain_key() const;
  /// Throws, with the line and the key in front.
  [[noreturn]] void refuse(const std::string& problem) const;
  /// true, yes, on or 1, or their opposites, in any letter case.
  bool as_bool() const;
};

/// The entries of the top-level map. Errors give the line; the caller adds the file's name.
std::vector<YamlEntry> read_yaml(const std::string& path);

}  // namespace plumb::cli
