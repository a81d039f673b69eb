#include "runtime/backends/cpu/int8/scaling.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace plumb::cpu::int8 {
namespace {

Finish finish_of(const QuantizedResult& result) {
  if (!is_8_bit(result.dtype)) return result.dtype == DType::Int32 ? Finish::Sums : Finish::Reals;
  if (result.rounding == Rounding::HalfEven) return Finish::HalfEven;
  return result.rounding == Rounding::FixedPoint ? Finish::FixedPoint : Finish::HalfAway;
}

template <class T, class Member>
const T* fill_array(std::vector<T>& array, std::span<const Multiplier> multipliers, Member Multiplier::*member) {
  array.resize(multipliers.size() + panel_outputs);
  for (size_t i = 0; i < multipliers.size(); ++i) array[i] = static_cast<T>(multipliers[i].*member);
  return array.data();
}

}  // namespace

struct OwnedScaling::Arrays {
  std::vector<int32_t> bias;
  std::vector<int32_t> float_bias;
  std::vector<float> factor;
  std::vector<int32_t> mantissa;
  std::vector<int32_t> exponent;
  std::vector<double> real;
};

Narrowing narrowing_of(const QuantizedResult& result) {
  const int shift = 128 + quant_min(result.dtype);
  return {static_cast<int16_t>(result.quantization.zero_point - shift), static_cast<int8_t>(result.lowest() - shift),
          static_cast<int8_t>(result.highest() - shift), static_cast<uint8_t>(shift)};
}

OwnedScaling::OwnedScaling(const QuantizedResult& result, std::span<const Multiplier> multipliers,
                           std::vector<int32_t> bias, std::span<const double> largest_sums)
    : arrays_(std::make_shared<Arrays>()) {
  scaling_.finish = finish_of(result);
  if (is_8_bit(result.dtype)) scaling_.narrowing = narrowing_of(result);
  arrays_->bias = std::move(bias);
  arrays_->bias.resize(multipliers.size() + panel_outputs);
  scaling_.bias = arrays_->bias.data();
  scaling_.factor = fill_array(arrays_->factor, multipliers, &Multiplier::real);
  if (scaling_.finish == Finish::HalfAway) scaling_.real = fill_array(arrays_->real, multipliers, &Multiplier::real);
  scaling_.steps_fit_int16 = scaling_.finish <= Finish::FixedPoint && !largest_sums.empty();
  for (size_t i = 0; i < largest_sums.size(); ++i) {
    const Multiplier& by = multipliers[i];
    const double factor = scaling_.finish == Finish::FixedPoint ? std::ldexp(1, by.exponent) : std::abs(by.real);
    scaling_.steps_fit_int16 &= largest_sums[i] < INT32_MAX && largest_sums[i] * factor < 32000 &&
                                (scaling_.finish != Finish::FixedPoint || by.exponent < 0);
  }
  if (scaling_.steps_fit_int16 && scaling_.finish == Finish::HalfEven && std::ranges::max(largest_sums) < 0x1p22) {
    for (const int32_t value : arrays_->bias)
      arrays_->float_bias.push_back(value + std::bit_cast<int32_t>(whole_floats));
    scaling_.float_bias = arrays_->float_bias.data();
  }
  if (scaling_.finish != Finish::FixedPoint) return;
  scaling_.mantissa = fill_array(arrays_->mantissa, multipliers, &Multiplier::mantissa);
  scaling_.exponent = fill_array(arrays_->exponent, multipliers, &Multiplier::exponent);
}

OwnedScaling::OwnedScaling(const QuantizedResult& result, const Multiplier& multiplier)
    : OwnedScaling(result, std::vector(lanes, multiplier), {}) {}

}  // namespace plumb::cpu::int8
