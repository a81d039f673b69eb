#pragma once

#include "runtime/backends/cpu/simd/math.h"

// Signs, rounding, the logarithm and the sine, of single vectors.
namespace plumb::cpu::PLUMB_ISA {

PLUMB_INLINE Vec copy_sign(Vec magnitude, Vec x) {
  return from_bits(bits_of(abs(magnitude)) | (bits_of(x) & INT32_MIN));
}

PLUMB_INLINE Vec sign_of(Vec x) { return abs(x) > 0.0F ? copy_sign(splat(1), x) : abs(x); }

/// From 2^23 on every float32 is whole, so adding that much drops the fraction.
PLUMB_INLINE Vec round_to_even(Vec x) { return abs(x) < 0x1p23F ? copy_sign(abs(x) + 0x1p23F - 0x1p23F, x) : x; }

PLUMB_INLINE Vec round_down(Vec x) {
  const Vec nearest = round_to_even(x);
  return nearest > x ? nearest - 1.0F : nearest;
}

PLUMB_INLINE Vec round_up(Vec x) { return -round_down(-x); }

/// With x = m * 2^e and m near 1, log(m) is 2 artanh((m - 1) / (m + 1)).
PLUMB_INLINE Vec logarithm(Vec x) {
  const Bits subnormal = x < 0x1p-126F;
  const Bits bits = bits_of(abs(subnormal ? x * 0x1p23F : x));
  const Bits exponent = (bits - bits_of(splat(0.707106781F))) >> 23;
  const Vec m = from_bits(bits - exponent * (1 << 23));
  const Vec s = (m - 1.0F) / (m + 1.0F);
  static constexpr Polynomial of_square{2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F};
  const Vec series = of_square(Pack<1>{s * s}).parts[0];
  const Vec ordinary = mul_add(__builtin_convertvector(exponent - (subnormal & 23), Vec), 0.693147181F, s * series);
  const Vec special = x == 0.0F ? splat(-infinity) : x < 0.0F ? splat(__builtin_nanf("")) : x;
  return ((x > 0.0F) & (x < infinity)) ? ordinary : special;
}

/// sin(x), or with `Cosine` sin(x + pi / 2), from the series at the nearest zero.
template <bool Cosine>
PLUMB_INLINE Vec sinusoid(Vec x) {
  // Up to here, the number of half turns times each part of pi is exact.
  constexpr float largest = 8192;
  if (__builtin_expect(across_lanes(abs(x), [](Vec a, Vec b) { return maximum(a, b); })[0] <= largest, 1)) {
    constexpr float shift = Cosine ? 0.5F : 0;
    constexpr float magic = 0x1.8p23F;
    const Vec rounded = mul_add(x, 0.318309886F, splat(shift)) + magic;
    const Vec turns = rounded - magic - shift;
    Vec rest = x;
    constexpr float parts_of_pi[] = {0x1.92p1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F};
    PLUMB_UNROLL for (const float part : parts_of_pi) rest = mul_add(turns, -part, rest);
    const Vec square = rest * rest;
    static constexpr Polynomial of_square{1 / 6227020800.0F, -1 / 39916800.0F, 1 / 362880.0F,
                                          -1 / 5040.0F,      1 / 120.0F,       -1 / 6.0F};
    const Vec series = of_square(Pack<1>{square}).parts[0];
    const Vec y = mul_add(series * square, rest, rest);
    return (bits_of(rounded) & 1) != 0 ? -y : y;
  }
  for (int i = 0; i < lanes; ++i) x[i] = Cosine ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
  return x;
}

PLUMB_INLINE Vec sine(Vec x) { return sinusoid<false>(x); }
PLUMB_INLINE Vec cosine(Vec x) { return sinusoid<true>(x); }

}  // namespace plumb::cpu::PLUMB_ISA
