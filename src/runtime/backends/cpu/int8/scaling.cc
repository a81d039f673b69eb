#include "runtime/backends/cpu/int8/scaling.h"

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
                           std::vector<int32_t> bias)
    : arrays_(std::make_shared<Arrays>()) {
  scaling_.finish = finish_of(result);
  if (is_8_bit(result.dtype)) scaling_.narrowing = narrowing_of(result);
  arrays_->bias = std::move(bias);
  arrays_->bias.resize(multipliers.size() + panel_outputs);
  scaling_.bias = arrays_->bias.data();
  scaling_.factor = fill_array(arrays_->factor, multipliers, &Multiplier::real);
  if (scaling_.finish == Finish::HalfAway) scaling_.real = fill_array(arrays_->real, multipliers, &Multiplier::real);
  if (scaling_.finish != Finish::FixedPoint) return;
  scaling_.mantissa = fill_array(arrays_->mantissa, multipliers, &Multiplier::mantissa);
  scaling_.exponent = fill_array(arrays_->exponent, multipliers, &Multiplier::exponent);
}

OwnedScaling::OwnedScaling(const QuantizedResult& result, const Multiplier& multiplier)
    : OwnedScaling(result, std::vector(lanes, multiplier), {}) {}

}  // namespace plumb::cpu::int8
