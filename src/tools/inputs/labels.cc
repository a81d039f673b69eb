#include "tools/inputs/labels.h"

#include <map>

#include "compiler/files/fit.h"
#include "compiler/files/npy.h"
#include "compiler/files/npz.h"
#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/platform/file_reader.h"
#include "tools/inputs/file_kind.h"

namespace plumb {
namespace {

Tensor pick_labels(const NamedArrays& arrays) {
  for (const NamedArray& array : arrays) {
    if (array.name == "labels" || arrays.size() == 1) return array.tensor;
  }
  fail(ErrorCode::InvalidArgument, "the archive must hold one array, or one named 'labels'");
}

/// Without a delimiter, only the last blank separates, since a file's name may hold blanks.
std::vector<std::string_view> cells_of(std::string_view line) {
  std::vector<std::string_view> cells = split(line, "\t,;|\"");
  const size_t blank = line.rfind(' ');
  if (cells.size() == 1 && blank != std::string_view::npos) cells = {line.substr(0, blank), line.substr(blank + 1)};
  for (std::string_view& cell : cells) cell = trim(cell);
  return cells;
}

/// The last number of each line, by the file names beside it.
std::map<std::string, double> read_named_labels(std::span<const std::byte> bytes) {
  std::map<std::string, double> labels;
  for (const std::string& line : read_lines(bytes)) {
    std::optional<double> label;
    std::vector<std::string_view> names;
    for (const std::string_view cell : cells_of(trim(line))) {
      const std::optional<double> number = parse_number(cell);
      if (number) label = number;
      if (!number) names.push_back(cell.substr(cell.find_last_of("/\\") + 1));
    }
    if (!label) continue;
    for (const std::string_view name : names) labels.emplace(name, *label);
  }
  return labels;
}

Tensor read_text_labels(std::span<const std::byte> bytes, int64_t samples, const std::vector<std::string>& files) {
  const std::map<std::string, double> named = read_named_labels(bytes);
  std::vector<double> labels;
  const std::string* unlabelled = nullptr;
  for (const std::string& file : files) {
    const auto found = named.find(file);
    if (found != named.end()) labels.push_back(found->second);
    if (found == named.end()) unlabelled = &file;
  }
  if (labels.empty()) return read_numbers(bytes, ExpectedTable{.values = samples, .columns = 1});
  if (unlabelled != nullptr) fail(ErrorCode::InvalidArgument, "there is no label for '{}'", *unlabelled);
  return Tensor::from({std::ssize(labels)}, labels);
}

}  // namespace

std::vector<int64_t> read_labels(const std::string& path, int64_t samples, const std::vector<std::string>& files) {
  const SharedBytes file = read_file(path);
  try {
    const FileKind kind = recognize_file(path, file.bytes);
    if (kind != FileKind::Npy && kind != FileKind::Npz && kind != FileKind::Text) {
      fail(ErrorCode::InvalidArgument, "labels must be .npy, .npz or text");
    }
    const Tensor labels = kind == FileKind::Npy   ? read_npy(file.bytes)
                          : kind == FileKind::Npz ? pick_labels(read_npz(file.bytes))
                                                  : read_text_labels(file.bytes, samples, files);
    if (labels.size() != samples) {
      fail(ErrorCode::InvalidArgument, "there are {} labels for {} samples; give one class number for each",
           labels.size(), samples);
    }
    return to_ints(fit_dtype(labels, DType::Int64));
  } catch (const Error& error) {
    rethrow_in(path, error);
  }
}

}  // namespace plumb
