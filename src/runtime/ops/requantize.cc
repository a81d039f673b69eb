#include "runtime/ops/requantize.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "runtime/core/check.h"
#include "runtime/ops/compute_types.h"

namespace plumb {
namespace {

double single(double value) { return round_to(DType::Float32, value); }

int32_t fixed_point_product(int32_t sum, int32_t mantissa, int32_t exponent) {
  const auto shifted = static_cast<int32_t>(static_cast<uint32_t>(sum) << std::max(exponent, 0));
  const int64_t high = (int64_t{shifted} * mantissa + (1 << 30)) >> 31;
  if (exponent >= 0) return static_cast<int32_t>(high);
  const int64_t half = int64_t{1} << (-exponent - 1);
  return static_cast<int32_t>((high + half - (high < 0 ? 1 : 0)) >> -exponent);
}

}  // namespace

std::span<const std::string_view> enum_names(Rounding) {
  static constexpr auto names = std::to_array<std::string_view>({"half_even", "fixed_point", "half_away"});
  return names;
}

void QuantScale::check(DType dtype) const {
  require(is_8_bit(dtype), "quantised values must be int8 or uint8, not {}", dtype);
  require(single(scale) > 0 && scale <= std::numeric_limits<float>::max(),
          "a scale must be positive and finite, but is {}", scale);
  require(zero_point >= quant_min(dtype) && zero_point <= quant_min(dtype) + 255,
          "the zero point {} is outside the range of {}", zero_point, dtype);
}

int QuantizedResult::lowest() const { return static_cast<int>(std::clamp<int64_t>(low, quant_min(dtype), 256)); }

int QuantizedResult::highest() const {
  return static_cast<int>(std::clamp<int64_t>(high, -129, quant_min(dtype) + 255));
}

int QuantizedResult::q(int64_t steps) const {
  return static_cast<int>(std::clamp<int64_t>(steps + quantization.zero_point, lowest(), highest()));
}

void QuantizedResult::fields(FieldVisitor& visit) {
  visit("to", dtype);
  visit("scale", quantization.scale);
  visit("zero_point", quantization.zero_point);
  visit("rounding", rounding);
  visit("low", low);
  visit("high", high);
}

void QuantizedResult::check() const {
  quantization.check(dtype);
  require(lowest() <= highest(), "no {} lies between {} and {}", dtype, low, high);
}

Multiplier Multiplier::of(double real, Rounding rounding) {
  // Any sum but 0 saturates long before this, and the product with 0 stays a number.
  constexpr double largest = 1 << 29;
  real = real > 0 ? std::min(real, largest) : 0;
  if (rounding != Rounding::FixedPoint) return {rounding, rounding == Rounding::HalfEven ? single(real) : real};
  int exponent = 0;
  int64_t mantissa = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) return {rounding};
  return {rounding, real, static_cast<int32_t>(mantissa), exponent};
}

int32_t Multiplier::operator()(int32_t sum) const {
  if (rounding == Rounding::FixedPoint) return fixed_point_product(sum, mantissa, exponent);
  const double steps =
      rounding == Rounding::HalfEven ? std::nearbyint(single(single(sum) * real)) : std::round(sum * real);
  return static_cast<int32_t>(std::clamp<double>(steps, INT32_MIN, INT32_MAX));
}

Multiplier product_multiplier(double a, double b, const QuantizedResult& result) {
  const double product = single(a) * single(b);
  // TFLite keeps the product of the scales in float64.
  const bool is_exact = result.rounding != Rounding::HalfEven;
  return Multiplier::of((is_exact ? product : single(product)) / single(result.quantization.scale), result.rounding);
}

Multiplier mean_multiplier(double scale, int64_t count, const QuantizedResult& result) {
  const double to = single(result.quantization.scale);
  count = std::max<int64_t>(count, 1);
  if (result.rounding != Rounding::FixedPoint) {
    return Multiplier::of(single(scale) / single(to * static_cast<double>(count)), result.rounding);
  }
  // TFLite divides the mantissa, and rounds that down.
  Multiplier mean = Multiplier::of(single(scale) / to, result.rounding);
  const int shift = std::min({63 - std::countl_zero(static_cast<uint64_t>(count)), 32, 31 + mean.exponent});
  mean.mantissa = static_cast<int32_t>((int64_t{mean.mantissa} << shift) / count);
  mean.exponent -= shift;
  mean.real /= static_cast<double>(count);
  return mean;
}

Tensor all_byte_values(DType dtype) {
  ComputeBuffer<int32_t> quantized(Shape{256});
  for (int i = 0; i < 256; ++i) quantized[i] = quant_min(dtype) + i;
  return convert(quantized.tensor(), dtype);
}

}  // namespace plumb
