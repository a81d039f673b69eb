#include "io/fit.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "core/convert.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "io/numbers.h"

namespace plumb {
namespace {

Shape shape_for_count(int64_t count, const TensorInfo& input) {
  Shape shape = declared_extents(input).value_or(Shape{unknown_dim});
  if (std::count(shape.begin(), shape.end(), unknown_dim) > 1) {
    fail(ErrorCode::InvalidArgument,
         "the file has no shape, and its {} values do not decide several free dimensions; add --shape", count);
  }
  const auto free = std::find(shape.begin(), shape.end(), unknown_dim);
  const bool has_free = free != shape.end();
  if (has_free) *free = 1;
  const int64_t unit = element_count(shape);
  if (has_free && unit > 0) *free = count / unit;
  if (element_count(shape) != count || (count == 0 && unit > 0)) {
    fail(ErrorCode::InvalidArgument, "the file holds {} {} values, but the input takes {}{}", count, input.dtype,
         has_free ? "a multiple of " : "", unit);
  }
  return shape;
}

}  // namespace

std::optional<Shape> declared_extents(const TensorInfo& input) {
  if (!input.shape) return std::nullopt;
  Shape shape;
  for (const Dimension& dimension : *input.shape) shape.push_back(std::max(dimension.size, unknown_dim));
  return shape;
}

Tensor fit_dtype(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor converted = convert(tensor, dtype);
  const std::vector<double> before = to_doubles(tensor);
  const std::vector<double> after = to_doubles(converted);
  for (size_t i = 0; i < before.size(); ++i) {
    const bool kept = is_float(dtype) ? std::isfinite(after[i]) == std::isfinite(before[i]) : after[i] == before[i];
    // The largest 64-bit integers have no double, so a value that was clamped to one looks unchanged.
    const bool clamped =
        is_float(tensor.dtype()) && is_integer(dtype) && before[i] >= (is_unsigned(dtype) ? 0x1p64 : 0x1p63);
    if (kept && !clamped) continue;
    const bool whole = before[i] == std::trunc(before[i]);
    fail(ErrorCode::InvalidArgument, "element {} is {}, which {} {}", i, before[i],
         whole ? "overflows" : "is not a whole number and does not fit", dtype);
  }
  return converted;
}

Tensor read_raw_input(std::span<const std::byte> bytes, const TensorInfo& input) {
  const size_t width = size_of(input.dtype);
  if (bytes.size() % width != 0) {
    fail(ErrorCode::InvalidArgument, "{} bytes are not a whole number of {} values", bytes.size(), input.dtype);
  }
  const Shape shape = shape_for_count(static_cast<int64_t>(bytes.size() / width), input);
  if (input.dtype == DType::Bool) return convert(Tensor::from_bytes(DType::UInt8, shape, bytes), DType::Bool);
  return Tensor::from_bytes(input.dtype, shape, bytes);
}

Tensor read_text_input(std::span<const std::byte> bytes, const TensorInfo& input) {
  Tensor numbers = fit_dtype(read_numbers(bytes), input.dtype);
  if (numbers.rank() == 2 && declared_extents(input) == Shape(2, unknown_dim)) return numbers;
  return numbers.reshaped(shape_for_count(numbers.size(), input));
}

}  // namespace plumb
