#pragma once

#include "runtime/backends/cpu/simd/polynomial.h"

// Transcendental functions of packs, to within a few units in the last place. The polynomials are minimax fits.
namespace plumb::cpu::PLUMB_ISA {

constexpr float log2_e = 1.44269504F;

/// Adding this rounds to an integer, and leaves it with the exponent's bias in the low bits.
constexpr float rounding_magic = 0x1.8p23F + 127;

/// 2 to the integer that `rounding_magic` has left in a sum.
template <class P>
PLUMB_INLINE P power_in(const P& shifted) {
  using Unsigned = uint32_t __attribute__((vector_size(sizeof(Vec))));
  return each([](Vec x) { return __builtin_bit_cast(Vec, __builtin_bit_cast(Unsigned, x) << 23); }, shifted);
}

/// t = whole + fraction, for t in [-127, 128].
template <class P>
struct Exponent {
  P whole;
  P power;  ///< 2^whole, which is 0 for -127 and infinity for 128.

  PLUMB_INLINE explicit Exponent(const P& t) {
    const P shifted = t + rounding_magic;
    whole = shifted - rounding_magic;
    power = power_in(shifted);
  }
};

/// 2^f for f in [-0.5, 0.5].
template <class P>
PLUMB_INLINE P exp2_fraction(const P& f) {
  static constexpr Polynomial series{0.00132647269F, 0.00967151244F, 0.0555073374F, 0.240222421F, 0.693146978F, 1.0F};
  return series(f);
}

/// 2^t for t below 128; results under 2^-126 become 0.
template <class P>
PLUMB_INLINE P exp2_bounded(P t) {
  t = at_least(t, -127);
  const Exponent<P> exponent(t);
  return exp2_fraction(t - exponent.whole) * exponent.power;
}

/// 2^t - 1 for t <= 0, without cancellation near 0.
template <class P>
PLUMB_INLINE P exp2_minus_one(P t) {
  t = at_least(t, -127);
  const Exponent<P> exponent(t);
  const P f = t - exponent.whole;
  static constexpr Polynomial series{0.000154035124F, 0.00133907353F, 0.00961823749F,
                                     0.0555035743F,   0.240226498F,   0.693147188F};
  const P excess = f * series(f);
  return mul_add(excess, exponent.power, exponent.power - 1.0F);
}

/// 1 + exp(-x), which is infinite from x = -88.4 down.
template <class P>
PLUMB_INLINE P one_plus_exp_of_minus(P x) {
  static constexpr Polynomial shift{-log2_e, rounding_magic};
  x = at_most(at_least(x, -88.7F), 88);
  const P shifted = shift(x);
  const P fraction = mul_add(x, -log2_e, each([](Vec a) { return rounding_magic - a; }, shifted));
  return mul_add(exp2_fraction(fraction), power_in(shifted), 1.0F);
}

/// Over the whole range, subnormal results and overflow included.
template <class P>
PLUMB_INLINE P exp(P x) {
  x = at_most(at_least(x, -105), 90);
  const Exponent<P> half(x * (log2_e / 2));
  const Exponent<P> rest(mul_add(x, log2_e, -half.whole));
  const P whole = half.whole + rest.whole;
  // ln 2 in two parts, of which the first multiplies exactly.
  const P remainder = mul_add(whole, 2.12194440e-4F, mul_add(whole, -0.693359375F, x));
  return exp2_fraction(remainder * log2_e) * half.power * rest.power;
}

template <class P>
PLUMB_INLINE P reciprocal(const P& x) {
  return each([](Vec a) { return 1.0F / a; }, x);
}

/// x / divisor, for a divisor from 1 up.
template <class P>
PLUMB_INLINE P quotient(const auto& x, const P& divisor) {
#ifdef PLUMB_MULTIPLIES_BY_LANE
  // An estimate and two of Newton's steps give all the bits, and a Cortex-A72 takes 34 cycles to divide.
  const auto refined = [&](const P& estimate) {
    return estimate * each([](Vec a, Vec b) { return vrecpsq_f32(a, b); }, divisor, estimate);
  };
  return refined(refined(each([](Vec a) { return vrecpeq_f32(a); }, divisor))) * x;
#else
  return each([](Vec b, Vec a) { return a / b; }, divisor, x);
#endif
}

template <class P>
PLUMB_INLINE P sigmoid(const P& x) {
  return quotient(1.0F, one_plus_exp_of_minus(x));
}

template <class P>
PLUMB_INLINE P silu(const P& x) {
  return quotient(x, one_plus_exp_of_minus(x));
}

/// max(x, 0) + log(1 + e) with e = exp(-|x|), through the series of artanh.
template <class P>
PLUMB_INLINE P softplus(const P& x) {
  const P e = exp2_bounded(abs(x) * -log2_e);
  const P s = quotient(e, e + 2.0F);
  static constexpr Polynomial series{2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F};
  return mul_add(s, series(s * s), at_least(x, 0));
}

template <class P>
PLUMB_INLINE P tanh(const P& x) {
  const P m = exp2_minus_one(abs(x) * (-2 * log2_e));
  return with_sign_of(quotient(m, m + 2.0F), x);
}

/// Fits log2(erfc(a)) / a.
template <class P>
PLUMB_INLINE P erf(const P& x) {
  const P a = at_most(abs(x), 4);
  static constexpr Polynomial slope{-5.87288741e-05F, 0.000549665871F, -0.00180588324F, -0.000296793244F,
                                    0.0278753496F,    -0.148329842F,   -0.918443462F,   -1.62790709F};
  return with_sign_of(exp2_minus_one(a * slope(a)), x);
}

/// max(x, 0) - |x| * tail(|x|), with a fit of the logarithm of the normal distribution's tail.
template <class P>
PLUMB_INLINE P gelu(const P& x) {
  // The fit is for up to 6, and keeps falling until the tail is as good as 0.
  const P a = at_most(abs(x), 13);
  static constexpr Polynomial log_of_tail{2.90426664e-05F, -0.000732324814F, 0.00795379127F, -0.0532051192F,
                                          -0.458934816F,   -1.15114495F,     -0.999999096F};
  const P t = log_of_tail(a);
  const Exponent<P> exponent(t);
  const P scaled = a * exponent.power;
  // This maximum is NaN at minus infinity, as the formula is.
  return mul_add(-scaled, exp2_fraction(t - exponent.whole), mul_add(abs(x), 0.5F, x * 0.5F));
}

/// x * (1 + tanh(u)) / 2 is x * sigmoid(2 * u).
template <class P>
PLUMB_INLINE P gelu_tanh(const P& x) {
  static constexpr Polynomial slope{2 * 0.797884561F * 0.044715F, 2 * 0.797884561F};
  return quotient(x, one_plus_exp_of_minus(x * slope(x * x)));
}

}  // namespace plumb::cpu::PLUMB_ISA
