#pragma once

#include "backends/cpu/simd/vec.h"

// Transcendental functions, to within a few units in the last place. The polynomials are minimax fits.
namespace plumb::cpu::PLUMB_ISA {

constexpr float log2_e = 1.44269504F;

/// The coefficients run from the highest power down.
template <class... Rest>
PLUMB_INLINE Vec polynomial(Vec x, float leading, Rest... rest) {
  Vec sum = splat(leading);
  ((sum = mul_add(sum, x, splat(rest))), ...);
  return sum;
}

/// t = whole + fraction, for t in [-127, 128].
struct Exponent {
  Vec whole;
  Vec power;  ///< 2^whole, which is 0 for -127 and infinity for 128.

  PLUMB_INLINE explicit Exponent(Vec t) {
    // Adding this rounds to an integer, and leaves it with the exponent's bias in the low bits.
    const Vec magic = splat(0x1.8p23F + 127);
    const Vec shifted = t + magic;
    using Unsigned = uint32_t __attribute__((vector_size(sizeof(Vec))));
    whole = shifted - magic;
    power = __builtin_bit_cast(Vec, __builtin_bit_cast(Unsigned, shifted) << 23);
  }
};

/// 2^f for f in [-0.5, 0.5].
PLUMB_INLINE Vec exp2_fraction(Vec f) {
  return polynomial(f, 0.00132647269F, 0.00967151244F, 0.0555073374F, 0.240222421F, 0.693146978F, 1.0F);
}

/// 2^t for t below 128; results under 2^-126 become 0.
PLUMB_INLINE Vec exp2_bounded(Vec t) {
  t = at_least(t, splat(-127));
  const Exponent exponent(t);
  return exp2_fraction(t - exponent.whole) * exponent.power;
}

/// 2^t - 1 for t <= 0, without cancellation near 0.
PLUMB_INLINE Vec exp2_minus_one(Vec t) {
  t = at_least(t, splat(-127));
  const Exponent exponent(t);
  const Vec f = t - exponent.whole;
  const Vec excess =
      f * polynomial(f, 0.000154035124F, 0.00133907353F, 0.00961823749F, 0.0555035743F, 0.240226498F, 0.693147188F);
  return mul_add(excess, exponent.power, exponent.power - 1.0F);
}

PLUMB_INLINE Vec one_plus_exp2(Vec t) {
  t = clamp(t, splat(-127), splat(128));
  const Exponent exponent(t);
  return mul_add(exp2_fraction(t - exponent.whole), exponent.power, splat(1));
}

/// Over the whole range, subnormal results and overflow included.
PLUMB_INLINE Vec exp(Vec x) {
  x = clamp(x, splat(-105), splat(90));
  const Exponent half(x * (log2_e / 2));
  const Exponent rest(mul_add(x, log2_e, -half.whole));
  const Vec whole = half.whole + rest.whole;
  // ln 2 in two parts, of which the first multiplies exactly.
  const Vec remainder = mul_add(whole, 2.12194440e-4F, mul_add(whole, -0.693359375F, x));
  return exp2_fraction(remainder * log2_e) * half.power * rest.power;
}

/// log(1 + e) for e in [0, 1], through the series of artanh.
PLUMB_INLINE Vec log_one_plus(Vec e) {
  const Vec s = e / (e + 2.0F);
  return s * polynomial(s * s, 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
}

PLUMB_INLINE Vec sigmoid(Vec x) { return 1.0F / one_plus_exp2(x * -log2_e); }
PLUMB_INLINE Vec silu(Vec x) { return x / one_plus_exp2(x * -log2_e); }
PLUMB_INLINE Vec softplus(Vec x) { return at_least(x, splat(0)) + log_one_plus(exp2_bounded(abs(x) * -log2_e)); }

PLUMB_INLINE Vec tanh(Vec x) {
  const Vec m = exp2_minus_one(abs(x) * (-2 * log2_e));
  return with_sign_of(m / (m + 2.0F), x);
}

/// Fits log2(erfc(a)) / a.
PLUMB_INLINE Vec erf(Vec x) {
  const Vec a = at_most(abs(x), splat(4));
  return with_sign_of(
      exp2_minus_one(a * polynomial(a, -5.87288741e-05F, 0.000549665871F, -0.00180588324F, -0.000296793244F,
                                    0.0278753496F, -0.148329842F, -0.918443462F, -1.62790709F)),
      x);
}

/// max(x, 0) - |x| * tail(|x|), with a fit of the logarithm of the normal distribution's tail.
PLUMB_INLINE Vec gelu(Vec x) {
  const Vec a = at_most(abs(x), splat(6));
  const Vec t = polynomial(a, 2.90426664e-05F, -0.000732324814F, 0.00795379127F, -0.0532051192F, -0.458934816F,
                           -1.15114495F, -0.999999096F);
  const Exponent exponent(t);
  return mul_add(-(a * exponent.power), exp2_fraction(t - exponent.whole), at_least(x, splat(0)));
}

/// x * (1 + tanh(u)) / 2 is x * sigmoid(2 * u).
PLUMB_INLINE Vec gelu_tanh(Vec x) {
  constexpr float factor = -2 * 0.797884561F * log2_e;
  return x / one_plus_exp2(x * mul_add(x * x, factor * 0.044715F, splat(factor)));
}

}  // namespace plumb::cpu::PLUMB_ISA
