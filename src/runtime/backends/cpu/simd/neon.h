#pragma once

#include <arm_neon.h>

// 64-bit Arm. Included by simd/vec.h.
namespace plumb::cpu::PLUMB_ISA {

constexpr int lanes = 4;
constexpr int registers = 32;
using Vec = float __attribute__((vector_size(16)));

PLUMB_INLINE Vec splat(float x) { return vdupq_n_f32(x); }
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) { sum = mul_add(a, b, sum); }
PLUMB_INLINE Vec at_least(Vec x, Vec bound) { return vmaxq_f32(x, bound); }
PLUMB_INLINE Vec at_most(Vec x, Vec bound) { return vminq_f32(x, bound); }
PLUMB_INLINE Vec square_root(Vec x) { return vsqrtq_f32(x); }

}  // namespace plumb::cpu::PLUMB_ISA

#include "runtime/backends/cpu/simd/partial_by_lane.h"
