#include "compiler/importers/integer_math.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace plumb {
namespace {

constexpr int64_t one = int64_t{1} << 31;

int64_t fixed(double real, int integer_bits) { return std::llround(std::ldexp(real, 31 - integer_bits)); }
Expr saturated(Expr x) { return clamped(x, INT32_MIN, INT32_MAX); }
/// 1 for 0.
Expr sign_of(Expr x) { return (x >> 63) | 1; }

/// One value broadcasts as a scalar.
Expr per_channel(Expr near, Tensor values, int trailing) {
  Shape shape(values.size() == 1 ? 0 : 1 + trailing, 1);
  if (!shape.empty()) shape[0] = values.size();
  return near.constant(values.reshaped(shape));
}

Expr per_channel(Expr near, const Ints& values, int trailing = 0) {
  return per_channel(near, Tensor::from({std::ssize(values)}, values), trailing);
}

/// In float64, with halves away from zero.
Expr rounded_product(Expr x, Expr factors) {
  const Expr halves = (x.cast(DType::Float64) * (factors * 2)).cast(DType::Int64);
  return (halves + sign_of(halves)) / 2;
}

/// 1 / (1 + x) for x in [0, 1), both Q0, by three of Newton's steps.
Expr reciprocal_of_one_plus(Expr x) {
  const Expr half_sum = (x + one) >> 1;
  Expr guess = high_product(half_sum, fixed(-32.0 / 17, 2)) + fixed(48.0 / 17, 2);
  for (int step = 0; step < 3; ++step)
    guess = guess + high_product(guess, fixed(1, 2) - high_product(half_sum, guess)) * 4;
  return saturated(guess * 2);
}

/// exp(x) for x in [-1/4, 0), both Q0, by four terms around -1/8.
Expr exp_near_zero(Expr x) {
  const int64_t middle = fixed(std::exp(-0.125), 0);
  const Expr d = x + one / 8;
  const Expr d2 = high_product(d, d);
  const Expr cubic = rounded_shift(high_product(d2, d2), 2) + high_product(d2, d);
  return middle + high_product(middle, d + rounded_shift(high_product(cubic, fixed(1.0 / 3, 0)) + d2, 1));
}

}  // namespace

Expr rounded_shift(Expr x, Expr shift) {
  const Expr half = (1 << shift) >> 1;
  return (x + half + ((x >> 63) & (0 - minimum(shift, 1)))) >> shift;
}

Expr high_product(const Term& a, const Term& b) { return (a * b + one / 2) >> 31; }

Expr bit_length(Expr x) {
  Ints of_bytes(256);
  for (size_t byte = 0; byte < of_bytes.size(); ++byte) of_bytes[byte] = static_cast<int64_t>(std::bit_width(byte));
  const Expr halves = minimum(x >> 16, 1) * 16;
  const Expr below_top_byte = halves + minimum((x >> halves) >> 8, 1) * 8;
  return below_top_byte + x.ints(of_bytes).gather(0, (x >> below_top_byte) & 255);
}

Expr times_multiplier(Expr x, Expr mantissa, Expr exponent) {
  return rounded_shift(high_product(x, mantissa << maximum(exponent, 0)), maximum(0 - exponent, 0));
}

Expr rescale(Expr x, const std::vector<Multiplier>& multipliers, int trailing) {
  std::vector<double> reals;
  Ints mantissas;
  Ints exponents;
  for (const Multiplier& multiplier : multipliers) {
    reals.push_back(multiplier.real);
    mantissas.push_back(multiplier.mantissa);
    exponents.push_back(multiplier.exponent);
  }
  if (!multipliers.empty() && multipliers[0].rounding == Rounding::HalfAway)
    return rounded_product(x, per_channel(x, Tensor::from({std::ssize(reals)}, reals), trailing));
  return times_multiplier(x, per_channel(x, mantissas, trailing), per_channel(x, exponents, trailing));
}

Expr times_multipliers(Expr x, const std::vector<double>& factors) {
  std::vector<Multiplier> multipliers(factors.size());
  for (size_t i = 0; i < factors.size(); ++i) multipliers[i] = Multiplier::of(factors[i], Rounding::FixedPoint);
  return rescale(x, multipliers);
}

Expr times_short_multipliers(Expr x, const std::vector<double>& factors) {
  Ints mantissas;
  Ints shifts;
  for (const double factor : factors) {
    const Multiplier multiplier = Multiplier::of(factor, Rounding::FixedPoint);
    const int64_t mantissa = std::min<int64_t>((int64_t{multiplier.mantissa} + (1 << 15)) >> 16, INT16_MAX);
    mantissas.push_back(mantissa << std::max(multiplier.exponent - 15, 0));
    shifts.push_back(std::max(15 - multiplier.exponent, 0));
  }
  const Expr shift = per_channel(x, shifts);
  return (x * per_channel(x, mantissas) + ((1 << shift) >> 1)) >> shift;
}

Expr fixed_point_mean(Expr sums, Expr count, double factor) {
  const Multiplier whole = Multiplier::of(factor, Rounding::FixedPoint);
  count = maximum(count, 1).as_scalar();
  const Expr shift = minimum(bit_length(count) - 1, 31 + whole.exponent);
  return times_multiplier(sums, (whole.mantissa << shift) / count, whole.exponent - shift);
}

Expr rounded_quotient(Expr sums, Expr count) { return (sums + sign_of(sums) * (count / 2)) / count; }

ScaledMantissa fixed_point_reciprocal(Expr x) {
  const Expr bits = bit_length(x);
  return {reciprocal_of_one_plus((x << (32 - bits)) - one), 1 - bits};
}

ScaledMantissa fixed_point_inverse_root(Expr x) {
  // Whole pairs of bits bring x into [2^27, 2^29).
  const Expr pairs = (29 - bit_length(x)) >> 1;
  const Expr half = rounded_shift((x << maximum(pairs, 0) * 2) >> (maximum(0 - pairs, 0) * 2 + 1), 1);
  Expr guess = x.number(static_cast<double>(fixed(1, 3)));
  for (int step = 0; step < 5; ++step) {
    const Expr cube = saturated(high_product(high_product(guess, guess), guess) * 64);
    guess = saturated((high_product(guess, fixed(1.5, 3)) - high_product(half, cube)) * 8);
  }
  const Expr mantissa = high_product(guess, fixed(std::sqrt(0.5), 0)) << maximum(pairs - 11, 0);
  return {where(x <= 1, x.number(INT32_MAX), mantissa), minimum(pairs - 11, 0)};
}

/// The rest modulo 1/4, times a factor for each higher bit.
Expr fixed_point_exp(Expr x) {
  const int64_t quarter = fixed(0.25, 5);
  const Expr rest = (x & (quarter - 1)) - quarter;
  Expr result = exp_near_zero(rest * 32);
  for (int power = -2; power <= 4; ++power) {
    const Expr has_bit = ((rest - x) & (quarter << (power + 2))) > 0;
    result = where(has_bit, high_product(result, fixed(std::exp(-std::ldexp(1, power)), 0)), result);
  }
  return where(equal(x, 0), x.number(INT32_MAX), result);
}

/// x is r times a power of the root of 2, and the logarithm of r is a rational function around 2^(-1/4).
Expr fixed_point_log(Expr x) {
  constexpr int bits = 6;
  const double fourth_root = std::sqrt(std::numbers::sqrt2);
  const int64_t root_half = fixed(std::sqrt(0.5), 0);
  const Expr headroom = 31 - bit_length(x);
  const Expr more_headroom = 31 - bit_length(high_product(x, root_half));
  const Expr r = minimum(saturated(high_product(x << headroom, root_half) * 2), saturated(x << more_headroom));
  const Expr exponent = maximum((11 - headroom) * fixed(1, bits) + fixed(0.25, bits),
                                (12 - more_headroom) * fixed(1, bits) - fixed(0.25, bits));

  const int64_t middle = fixed(1 / fourth_root, 0);
  const Expr p = (r + middle + 1) >> 1;
  const Expr q = (r - middle) * 2;
  const Expr q2 = high_product(q, q);
  const Expr above = high_product(q, r) + high_product(high_product(q, q2), fixed(11.0 / 240 * fourth_root, 0));
  const Expr inner = q + fixed(2 / fourth_root - fourth_root, 0) + high_product(q2, fixed(fourth_root / 20, 0));
  const Expr below = high_product(p, inner) + high_product(q, fixed(fourth_root / 4, 0));
  const Expr log_of_r = high_product(rounded_shift(above, bits), reciprocal_of_one_plus(below));
  return saturated((high_product(exponent, fixed(std::numbers::ln2, 0)) + log_of_r) * 2);
}

}  // namespace plumb
