#pragma once

#include <arm_neon.h>

// NEON on 32-bit Arm, which takes subnormal numbers for zeros. Included by simd/vec.h.
namespace plumb::cpu::PLUMB_ISA {

#define PLUMB_FLUSHES_SUBNORMALS
using Real = float;
constexpr int lanes = 4;
constexpr int registers = 16;
constexpr int64_t most_kept_filter_bytes = int64_t{36} * 4 * 256 * 256;
using Vec = float __attribute__((vector_size(16)));

PLUMB_INLINE Vec splat(float x) { return vdupq_n_f32(x); }
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return vmlaq_f32(c, a, b); }
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) { sum = mul_add(a, b, sum); }
#define PLUMB_BOUNDS_KEEP_ANY_NAN
PLUMB_INLINE Vec at_least(Vec x, Vec bound) { return vmaxq_f32(x, bound); }
PLUMB_INLINE Vec at_most(Vec x, Vec bound) { return vminq_f32(x, bound); }

PLUMB_INLINE Vec square_root(Vec x) {
  for (int i = 0; i < lanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}

}  // namespace plumb::cpu::PLUMB_ISA

#include "runtime/backends/cpu/simd/partial_by_lane.h"
