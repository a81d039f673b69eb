#include "compiler/importers/tflite/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"

namespace plumb::tflite {
namespace {

constexpr int one = 1 << 15;

int saturated(int64_t x) { return static_cast<int>(std::clamp<int64_t>(x, INT16_MIN, INT16_MAX)); }
/// Of two int16 values, with 15 bits dropped.
int times(int a, int b) { return saturated((a * b + one / 2) >> 15); }

/// x * 2^exponent, saturated or rounded.
int shifted(int x, int exponent) {
  if (exponent >= 0) return saturated(int64_t{x} << std::min(exponent, 31));
  return static_cast<int>(std::lround(std::ldexp(x, exponent)));
}

/// A constant with `integer_bits`, which TFLite narrows from 32 bits.
int fixed(double real, int integer_bits) { return saturated(std::lround(std::ldexp(real, 15 - integer_bits))); }

/// exp(x) for x in [-1/4, 0), by four terms around -1/8.
int exp_near_zero(int x) {
  const int middle = fixed(std::exp(-0.125), 0);
  const int d = x + one / 8;
  const int d2 = times(d, d);
  const int higher = shifted(times(shifted(times(d2, d2), -2) + times(d2, d), fixed(1.0 / 3, 0)) + d2, -1);
  return saturated(middle + times(middle, d + higher));
}

/// exp(x) for x <= 0: the rest modulo 1/4, times a factor for each higher bit.
int exp_of_negative(int x, int integer_bits) {
  if (x == 0) return INT16_MAX;
  const int fraction_bits = 15 - integer_bits;
  if (integer_bits > 5 && x < -(32 << fraction_bits)) return 0;
  const int quarter = 1 << (fraction_bits - 2);
  const int rest = (x & (quarter - 1)) - quarter;
  int result = exp_near_zero(shifted(rest, integer_bits));
  for (int power = -2; power <= 4 && power < integer_bits; ++power) {
    if (((rest - x) >> (fraction_bits + power) & 1) == 0) continue;
    result = times(result, fixed(std::exp(-std::ldexp(1, power)), 0));
  }
  return result;
}

/// 2 / (1 + x) for x in [0, 1], with 2 integer bits, by three of Newton's steps.
int twice_reciprocal(int x) {
  const int half_sum = (x + INT16_MAX + 1) / 2;
  int guess = fixed(48.0 / 17, 2) + times(half_sum, fixed(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) guess += shifted(times(guess, fixed(1, 2) - times(half_sum, guess)), 2);
  return guess;
}

template <class Function>
Tensor tabulate(DType dtype, int first, int count, const Function& function) {
  std::vector<int32_t> values(count);
  for (int i = 0; i < count; ++i) values[i] = function(first + i);
  return convert(Tensor::from({count}, values), dtype);
}

/// A multiplier with a 16-bit mantissa.
Multiplier narrow_multiplier(float real) {
  Multiplier multiplier = Multiplier::of(real, Rounding::FixedPoint);
  multiplier.mantissa = saturated((int64_t{multiplier.mantissa} + one) >> 16);
  return multiplier;
}

/// The table of a function of a quantised value's distance from the zero point.
template <class Function>
Tensor tabulate_values(DType dtype, const QuantScale& from, const QuantizedResult& to, const Function& function) {
  from.check(dtype);
  to.check();
  return tabulate(to.dtype, quant_min(dtype) - static_cast<int>(from.zero_point), 256,
                  [&](int steps) { return to.q(function(steps)); });
}

}  // namespace

Tensor hard_swish_table(DType dtype, const QuantScale& from, const QuantizedResult& to) {
  constexpr int spread = 128;
  const float fine_scale = static_cast<float>(from.scale) / spread;
  const Multiplier to_output = narrow_multiplier(fine_scale / static_cast<float>(to.quantization.scale));
  const Multiplier to_gate = narrow_multiplier(fine_scale / (3.0F / one));
  return tabulate_values(dtype, from, to, [&](int steps) {
    const int fine = steps * spread;
    const int early = std::max(to_gate.exponent - 1, 0);
    const int gate = shifted(times(shifted(fine, early), to_gate.mantissa), to_gate.exponent - early);
    return shifted(((gate + one) >> 1) * times(fine, to_output.mantissa) / one, to_output.exponent);
  });
}

Tensor logistic_table(int integer_bits) {
  return tabulate(DType::Int16, INT16_MIN, 2 * one, [&](int x) {
    if (x == 0) return one / 2;
    const int of_positive = shifted(twice_reciprocal(exp_of_negative(-std::abs(x), integer_bits)), 1);
    return x > 0 ? of_positive : INT16_MAX - of_positive;
  });
}

Tensor tanh_table(int integer_bits) {
  return tabulate(DType::Int16, INT16_MIN, 2 * one, [&](int x) {
    if (x == 0) return 0;
    const int of_positive = shifted(twice_reciprocal(exp_of_negative(-std::abs(x), integer_bits + 1)) - fixed(1, 2), 2);
    return x > 0 ? of_positive : -of_positive;
  });
}

}  // namespace plumb::tflite
