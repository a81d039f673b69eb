#include "compiler/files/fit.h"

#include <algorithm>
#include <cmath>

#include "compiler/files/numbers.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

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

ExpectedTable expected_table(const TensorInfo& input) {
  const Shape shape = declared_extents(input).value_or(Shape(2, unknown_dim));
  const auto free = std::find(shape.begin(), shape.end(), unknown_dim);
  if (free == shape.end()) return {element_count(shape), shape.empty() ? 1 : shape.back()};
  const Shape row(free + 1, shape.end());
  return {std::nullopt, is_static(row) ? std::optional(element_count(row)) : std::nullopt};
}

/// The size tells, if the input's is fixed and its elements are not four bytes wide. Otherwise the values do: the
/// bytes of small integers are subnormal floats or NaN, never whole numbers.
bool holds_floats(std::span<const std::byte> bytes, const TensorInfo& input) {
  if (input.dtype == DType::Float32 || bytes.size() % sizeof(float) != 0) return false;
  const auto count = static_cast<int64_t>(bytes.size() / sizeof(float));
  const int64_t fixed = element_count(declared_extents(input).value_or(Shape{unknown_dim}));
  if (fixed != unknown_dim && size_of(input.dtype) != sizeof(float)) return fixed == count;
  const std::vector<double> values = to_doubles(Tensor::from_bytes(DType::Float32, {count}, bytes));
  return std::all_of(values.begin(), values.end(),
                     [](double x) { return x == std::trunc(x) && std::abs(x) <= 0x1p31; });
}

/// Calls `change(value, scale, zero_point)` on each element.
template <class Change>
Tensor recoded(const Tensor& tensor, const Quantization& coding, DType dtype, const Change& change) {
  const int64_t stride =
      coding.axis ? contiguous_strides(tensor.shape())[normalize_axis(*coding.axis, tensor.rank())] : 1;
  std::vector<double> values = to_doubles(tensor);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i / stride % coding.scale.size();
    values[i] = change(values[i], coding.scale[channel], coding.zero_point[channel]);
  }
  return convert(Tensor::from(tensor.shape(), values), dtype);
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

bool are_reals_to_quantize(const Tensor& tensor, const TensorInfo& declared) {
  return tensor && is_float(tensor.dtype()) && declared.quantization && !is_float(declared.dtype);
}

Tensor quantized(const Tensor& real, const TensorInfo& declared) {
  if (!declared.quantization || is_float(declared.dtype)) return fit_dtype(real, declared.dtype);
  const double count = std::exp2(8.0 * static_cast<double>(size_of(declared.dtype)));
  const double lowest = is_unsigned(declared.dtype) ? 0 : -count / 2;
  return recoded(real, *declared.quantization, declared.dtype, [&](double value, double scale, double zero_point) {
    return std::clamp(std::nearbyint(value / scale) + zero_point, lowest, lowest + count - 1);
  });
}

Tensor dequantized(const Tensor& tensor, const TensorInfo& declared) {
  if (!declared.quantization || is_float(tensor.dtype())) return tensor;
  return recoded(tensor, *declared.quantization, DType::Float32,
                 [](double value, double scale, double zero_point) { return (value - zero_point) * scale; });
}

std::optional<int> image_channel_axis(const Shape& shape) {
  constexpr int64_t least_side = 8;
  if (shape.size() == 3) {
    // Many other tensors have three axes, so only a colour picture of some size counts.
    const auto is_side = [&](size_t axis) { return shape[axis] == unknown_dim || shape[axis] >= least_side; };
    if (shape[0] == 3 && is_side(1) && is_side(2)) return 0;
    if (shape[2] == 3 && shape[0] >= least_side && shape[1] >= least_side) return 2;
  }
  if (shape.size() != 4) return std::nullopt;
  for (const int64_t channels : {3, 1, 4}) {
    if (shape[1] == channels) return 1;
    if (shape[3] == channels) return 3;
  }
  return std::nullopt;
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

Tensor read_float_or_native_input(std::span<const std::byte> bytes, const TensorInfo& input) {
  if (!holds_floats(bytes, input)) return read_raw_input(bytes, input);
  return quantized(read_raw_input(bytes, {input.name, DType::Float32, input.shape}), input);
}

Tensor read_text_input(std::span<const std::byte> bytes, const TensorInfo& input) {
  Tensor numbers = fit_dtype(read_numbers(bytes, expected_table(input)), input.dtype);
  if (numbers.rank() == 2 && declared_extents(input) == Shape(2, unknown_dim)) return numbers;
  return numbers.reshaped(shape_for_count(numbers.size(), input));
}

}  // namespace plumb
