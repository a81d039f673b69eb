#pragma once

#include <arm_neon.h>

// 64-bit Arm. Included by simd/vec.h.
namespace plumb::cpu::PLUMB_ISA {

using Real = float;
constexpr int lanes = 4;
constexpr int registers = 32;
/// 512 x 512 channels. With its narrow vectors, an Arm core takes longer to transform those than to read them.
constexpr int64_t most_kept_filter_bytes = int64_t{36} * 4 * 512 * 512;
using Vec = float __attribute__((vector_size(16)));

PLUMB_INLINE Vec splat(float x) { return vdupq_n_f32(x); }
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) { sum = mul_add(a, b, sum); }
#define PLUMB_BOUNDS_KEEP_ANY_NAN
PLUMB_INLINE Vec at_least(Vec x, Vec bound) { return vmaxq_f32(x, bound); }
PLUMB_INLINE Vec at_most(Vec x, Vec bound) { return vminq_f32(x, bound); }
PLUMB_INLINE Vec square_root(Vec x) { return vsqrtq_f32(x); }

PLUMB_INLINE void accumulate_in_order(Vec& sum, Vec a, Vec b) {
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
}

#define PLUMB_MULTIPLIES_BY_LANE
/// A form for simd/neon_tile.h.
struct ByLane {
  using Sums = Vec;
  static constexpr int sums_per_vec = 1;
  static constexpr int step_bytes = sizeof(Real);

  template <int Step>
  PLUMB_INLINE static void add(Vec* sums, uint8x16_t weights, uint8x16_t x) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(*sums) : "w"(weights), "w"(x), "i"(Step));
  }
};

}  // namespace plumb::cpu::PLUMB_ISA

#include "runtime/backends/cpu/simd/partial_by_lane.h"
