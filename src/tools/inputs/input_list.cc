#include "tools/inputs/input_list.h"

#include <algorithm>

#include "compiler/files/folder.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/paths.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/platform/file_reader.h"

namespace plumb {
namespace {

constexpr std::string_view binding = ":=";

bool is_header(std::string_view line) { return line.starts_with('#') || line.starts_with('%'); }

/// Splits at blanks outside double quotes. Blanks around ":=" do not split.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  bool quoted = false;
  bool ended = true;
  for (size_t i = 0; i < line.size(); ++i) {
    const bool blank = !quoted && (line[i] == ' ' || line[i] == '\t');
    quoted = quoted != (line[i] == '"');
    if (blank || line[i] == '"') {
      ended = ended || blank;
      continue;
    }
    const bool joins = !words.empty() && (line.substr(i).starts_with(binding) || words.back().ends_with(binding));
    if (ended && !joins) words.emplace_back();
    ended = false;
    words.back() += line[i];
  }
  return words;
}

std::optional<std::string> locate(std::string path, const std::string& folder) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    for (const std::string& place : {path, format("{}/{}", folder, path)}) {
      if (path_exists(place) && !is_folder(place)) return place;
    }
    std::replace(path.begin(), path.end(), '\\', '/');
  }
  return std::nullopt;
}

/// A path with blanks in it is whole again once the words that begin no item have joined the one before.
std::vector<std::string> items_of(std::string_view line, size_t inputs) {
  const bool named = line.find(binding) != std::string_view::npos;
  std::vector<std::string> items;
  for (const std::string& word : words_of(line)) {
    const bool begins = named ? word.find(binding) != std::string::npos : inputs > 1;
    if (begins || items.empty()) {
      items.push_back(word);
    } else {
      items.back() += " " + word;
    }
  }
  return items;
}

std::string input_named(const std::string& name, const Signature& signature) {
  const TensorInfo* similar = nullptr;
  for (const TensorInfo& input : signature.inputs) {
    if (input.name == name) return name;
    if (input.is_called(name) || loose_name(input.name) == loose_name(name)) similar = &input;
  }
  if (similar != nullptr) return similar->name;
  fail(ErrorCode::InvalidArgument, "there is no input named '{}'; the model takes {}", name,
       describe_tensors(signature.inputs));
}

std::vector<InputSource> read_run(std::string_view line, const std::string& folder, const Signature& signature) {
  const std::vector<std::string> items = items_of(line, signature.inputs.size());
  if (items.empty()) fail(ErrorCode::InvalidArgument, "it names no file");
  std::vector<InputSource> sources;
  for (const std::string& item : items) {
    const size_t mark = item.find(binding);
    const std::string file = mark == std::string::npos ? item : item.substr(mark + binding.size());
    const std::optional<std::string> found = locate(file, folder);
    if (!found) fail(ErrorCode::Io, "there is no file '{}', in the working directory or beside the list", file);
    InputSource source = {std::nullopt, *found, true};
    if (mark != std::string::npos) {
      source.name = input_named(item.substr(0, mark), signature);
    } else if (items.size() > 1 && items.size() == signature.inputs.size()) {
      source.name = signature.inputs[sources.size()].name;
    }
    sources.push_back(std::move(source));
  }
  return sources;
}

}  // namespace

bool is_input_list(const std::string& path) {
  if (has_binary_extension(path) || is_folder(path)) return false;
  constexpr size_t enough_bytes = 1 << 16;
  const FileReader file(path);
  const SharedBytes start = file.read(0, std::min(file.size(), enough_bytes));
  if (recognize_file(path, start.bytes) != FileKind::Text) return false;
  for (const std::string& text : read_lines(start.bytes)) {
    const std::string line(trim(text, " \t\""));
    if (line.empty() || is_header(line)) continue;
    const bool names_text_file = extension_of(line) == ".txt" && locate(line, folder_of(path));
    return line.find(binding) != std::string::npos || has_binary_extension(line) || names_text_file;
  }
  return false;
}

InputList read_input_list(const std::string& path, const Signature& signature) {
  InputList list;
  const std::vector<std::string> lines = read_lines(read_file(path).bytes);
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = trim(lines[i]);
    if (line.empty() || (is_header(line) && !list.runs.empty())) continue;
    if (is_header(line)) {
      for (std::string& name : words_of(line.substr(1)))
        (line[0] == '#' ? list.output_nodes : list.output_tensors).push_back(std::move(name));
      continue;
    }
    try {
      list.runs.push_back(read_run(line, folder_of(path), signature));
    } catch (const Error& error) {
      rethrow_in(format("{}, line {}", path, i + 1), error);
    }
  }
  if (list.runs.empty()) fail(ErrorCode::InvalidArgument, "the input list '{}' names no files", path);
  return list;
}

}  // namespace plumb
