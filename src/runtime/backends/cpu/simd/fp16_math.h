#pragma once

#include "runtime/backends/cpu/simd/polynomial.h"

// Transcendental functions of packs of fp16, to within about two units in the last place.
namespace plumb::cpu::PLUMB_ISA {

constexpr float log2_e = 1.44269504F;

/// Adding this rounds to an integer, and leaves it with the exponent's bias in the low bits.
constexpr float rounding_magic = 0x1.8p10F + 15;

/// 2 to the integer that `rounding_magic` has left in a sum: 0 for -15, and infinity for 16.
template <class P>
PLUMB_INLINE P power_in(const P& shifted) {
  return each([](Vec x) { return vreinterpretq_f16_u16(vreinterpretq_u16_f16(x) << 10); }, shifted);
}

/// x - whole * ln 2, with ln 2 in two parts, of which the first multiplies exactly.
template <class P>
PLUMB_INLINE P less_ln2_times(const P& x, const P& whole) {
  return mul_add(whole, 2.1219444e-4F, mul_add(whole, -0.693359375F, x));
}

/// For x <= 0. The power is made 2^9 too large and the series as much too small, so that subnormal results survive.
template <class P>
PLUMB_INLINE P exp_of_negative(P x) {
  static constexpr Polynomial shift{log2_e, rounding_magic + 9};
  static constexpr Polynomial series{0.1676F / 512, 0.504F / 512, 1.0F / 512, 1.0F / 512};
  x = at_least(x, -16.6F);
  const P shifted = shift(x);
  return series(less_ln2_times(x, shifted - (rounding_magic + 9))) * power_in(shifted);
}

/// An estimate and one of Newton's steps give all the bits of a half, in half of a division's time.
template <class P>
PLUMB_INLINE P sigmoid(P x) {
  static constexpr Polynomial shift{-log2_e, rounding_magic};
  static constexpr Polynomial series{-0.1676F, 0.504F, -1.0F, 1.0F};
  x = at_most(at_least(x, -11), 9.5F);
  const P shifted = shift(x);
  const P negated = each([](Vec a) { return splat(rounding_magic) - a; }, shifted);
  const P divisor = mul_add(series(less_ln2_times(x, negated)), power_in(shifted), 1.0F);
  const P estimate = each([](Vec a) { return vrecpeq_f16(a); }, divisor);
  return estimate * each([](Vec a, Vec b) { return vrecpsq_f16(a, b); }, divisor, estimate);
}

/// max(x, 0) - |x| * tail(|x|), from a fit of the tail's base-2 logarithm. The fits end where they round to -15.
template <bool ByTanh, class P>
PLUMB_INLINE P gelu(const P& x) {
  static constexpr Polynomial exact{-0.028656F, -0.485107F, -1.143555F, -1.0F};
  static constexpr Polynomial by_tanh{-0.038239F, -0.462891F, -1.153320F, -1.0F};
  static constexpr Polynomial negated_exp2{-0.054601F, -0.241927F, -0.693317F, -1.0F};
  const P a = at_most(abs(x), ByTanh ? 3.95F : 4);
  const P t = (ByTanh ? by_tanh : exact)(a);
  const P shifted = t + rounding_magic;
  return mul_add(a * power_in(shifted), negated_exp2(t - (shifted - rounding_magic)), at_least(x, 0));
}

}  // namespace plumb::cpu::PLUMB_ISA
