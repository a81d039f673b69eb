// The only file that includes yaml-cpp.

#include "tools/command/yaml.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/platform/file_reader.h"

namespace plumb::cli {
namespace {

constexpr size_t most_bytes = 1 << 20;
constexpr int most_values = 8;

/// Aliases can make a small file stand for an endless tree, so the reading is bounded.
class TreeReader {
 public:
  std::vector<YamlEntry> entries(const YAML::Node& map, int depth) {
    std::vector<YamlEntry> result;
    std::set<std::string> seen;
    for (const auto& pair : map) {
      YamlEntry entry{pair.first.Scalar(), pair.first.Mark().line + 1};
      if (!seen.insert(entry.key).second) entry.refuse("it is given twice");
      read_value(pair.second, entry, depth);
      result.push_back(std::move(entry));
    }
    return result;
  }

 private:
  void read_value(const YAML::Node& value, YamlEntry& entry, int depth) {
    if (depth > most_values || --nodes_left_ < 0) entry.refuse("it nests too deeply or repeats too much");
    if (value.IsScalar() && (value.Scalar().starts_with("\u201c") || value.Scalar().starts_with("\u2018")))
      entry.refuse("its value has curly quotes; use straight ones");
    if (value.IsScalar() && !trim(value.Scalar(), " \t\n").empty())
      entry.values.emplace_back(trim(value.Scalar(), " \t\n"));
    if (value.IsMap()) {
      for (YamlEntry& child : entries(value, depth + 1)) entry.children.push_back(std::move(child));
    }
    if (!value.IsSequence()) return;
    for (const YAML::Node& item : value) read_value(item, entry, depth + 1);
  }

  int64_t nodes_left_ = 100'000;
};

/// yaml-cpp would take a tab in the indentation for a part of the key.
std::string text_of(std::span<const std::byte> bytes) {
  const std::vector<std::string> lines = read_lines(bytes);
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view content = trim(lines[i]);
    if (trim(lines[i], " ").starts_with('\t') && !content.empty() && !content.starts_with('#'))
      fail(ErrorCode::InvalidArgument, "line {} is indented with a tab, which YAML forbids; use spaces", i + 1);
  }
  return join(lines, "\n");
}

}  // namespace

std::string YamlEntry::plain_key() const {
  std::string plain = lowercase(key);
  std::replace_if(
      plain.begin(), plain.end(), [](char c) { return c == '-' || c == ' '; }, '_');
  return std::string(trim(plain, "_"));
}

void YamlEntry::refuse(const std::string& problem) const {
  fail(ErrorCode::InvalidArgument, "line {}, '{}': {}", line, key, problem);
}

bool YamlEntry::as_bool() const {
  const std::string word = values.size() == 1 ? lowercase(values[0]) : "";
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word != "false" && word != "no" && word != "off" && word != "0") refuse("it must be true or false");
  return false;
}

std::vector<YamlEntry> read_yaml(const std::string& path) {
  const SharedBytes file = read_file(path);
  if (file.bytes.size() > most_bytes)
    fail(ErrorCode::LimitExceeded, "it is past the limit of 1 MiB for a file of options");
  try {
    const YAML::Node root = YAML::Load(text_of(file.bytes));
    if (!root.IsMap()) fail(ErrorCode::InvalidArgument, "it holds no options; write one `name: value` on each line");
    return TreeReader().entries(root, 0);
  } catch (const YAML::Exception& error) {
    fail(ErrorCode::InvalidArgument, "line {} is not valid YAML: {}", error.mark.line + 1, error.msg);
  }
}

}  // namespace plumb::cli
