#pragma once

#include <string>
#include <utility>
#include <vector>

namespace plumb {

/// How a model was made.
struct Provenance {
  std::string source_file;  ///< Without its folder, so that the same source gives the same artifact anywhere.
  std::string source_format;
  std::string source_hash;  ///< "xxh3-128:" and hexadecimal digits.
  std::string plumb_version;
  std::vector<std::pair<std::string, std::string>> options;

  bool operator==(const Provenance&) const = default;
};

}  // namespace plumb
