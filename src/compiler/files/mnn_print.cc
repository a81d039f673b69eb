#include "compiler/files/mnn_print.h"

#include <algorithm>

#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"

namespace plumb {
namespace {

constexpr std::string_view heading = "Dimension: ";

bool has_heading(const std::string& line) { return line.starts_with(heading) || line == trim(heading); }

/// From its "Dimension" line on.
Tensor read_tensor(std::span<const std::string> lines, size_t number) {
  Shape shape;
  double size = 1;
  for (const std::string_view word : split(std::string_view(lines[0]).substr(heading.size() - 1), ", ")) {
    const double extent = parse_number(word).value_or(-1);
    if (!(extent >= 0 && extent < 1e15))
      fail(ErrorCode::InvalidArgument, "tensor {} has the dimension '{}'", number, word);
    shape.push_back(static_cast<int64_t>(extent));
    size *= extent;
  }
  std::vector<double> values;
  bool are_integers = true;
  for (std::string_view line : lines.subspan(1)) {
    if (line.starts_with("Data:")) line = trim(line.substr(5));
    if (line.starts_with("batch ") || line.starts_with("---")) continue;
    const std::vector<std::string_view> words = split(line, ", ");
    if (static_cast<double>(values.size()) >= size ||
        !std::ranges::all_of(words, [](std::string_view word) { return parse_number(word).has_value(); }))
      break;
    for (const std::string_view word : words) values.push_back(*parse_number(word));
    are_integers = are_integers && line.find_first_of(".n") == std::string_view::npos;
  }
  if (static_cast<double>(values.size()) < size) {
    fail(ErrorCode::InvalidArgument,
         "tensor {} is {} but has only {} values; the log is cut short, so write it to a file", number, shape,
         values.size());
  }
  // A packed tensor of another rank than 4 is printed with its padding.
  if (static_cast<double>(values.size()) > size) shape = {std::ssize(values)};
  return convert(Tensor::from(shape, values), are_integers ? DType::Int64 : DType::Float64);
}

}  // namespace

bool is_mnn_print(std::span<const std::byte> bytes) { return std::ranges::any_of(read_lines(bytes), has_heading); }

std::vector<Tensor> read_mnn_print(std::span<const std::byte> bytes) {
  const std::vector<std::string> lines = read_lines(bytes);
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (has_heading(lines[i])) tensors.push_back(read_tensor(std::span(lines).subspan(i), tensors.size() + 1));
  }
  return tensors;
}

}  // namespace plumb
