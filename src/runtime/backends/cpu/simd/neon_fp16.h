#pragma once

#include <arm_neon.h>

// Armv8.2's arithmetic on fp16. Included by simd/vec.h.
namespace plumb::cpu::PLUMB_ISA {

using Real = uint16_t;
constexpr int lanes = 8;
constexpr int registers = 32;
using Vec = float16x8_t;

PLUMB_INLINE Vec splat(float x) { return vdupq_n_f16(static_cast<float16_t>(x)); }
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return vfmaq_f16(c, a, b); }
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) { sum = mul_add(a, b, sum); }
#define PLUMB_BOUNDS_KEEP_ANY_NAN
PLUMB_INLINE Vec at_least(Vec x, Vec bound) { return vmaxq_f16(x, bound); }
PLUMB_INLINE Vec at_most(Vec x, Vec bound) { return vminq_f16(x, bound); }

PLUMB_INLINE Vec load_partial(const Real* from, int count) {
  if (count == lanes) return vreinterpretq_f16_u16(vld1q_u16(from));
  const Real* rest = from + (count & 4);
  uint16x4_t part = vdup_n_u16(0);
  if ((count & 3) > 0) part = vld1_lane_u16(rest, part, 0);
  if ((count & 3) > 1) part = vld1_lane_u16(rest + 1, part, 1);
  if ((count & 3) > 2) part = vld1_lane_u16(rest + 2, part, 2);
  return vreinterpretq_f16_u16(count >= 4 ? vcombine_u16(vld1_u16(from), part) : vcombine_u16(part, vdup_n_u16(0)));
}

PLUMB_INLINE void store_partial(Real* to, Vec x, int count) {
  const uint16x8_t bits = vreinterpretq_u16_f16(x);
  if (count == lanes) return vst1q_u16(to, bits);
  uint16x4_t part = vget_low_u16(bits);
  if (count >= 4) {
    vst1_u16(to, part);
    part = vget_high_u16(bits);
    to += 4;
  }
  if ((count & 3) > 0) vst1_lane_u16(to, part, 0);
  if ((count & 3) > 1) vst1_lane_u16(to + 1, part, 1);
  if ((count & 3) > 2) vst1_lane_u16(to + 2, part, 2);
}

PLUMB_INLINE void accumulate_in_order(Vec& sum, Vec a, Vec b) {
  asm volatile("fmla %0.8h, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
}

#define PLUMB_MULTIPLIES_BY_LANE
/// A form for simd/neon_tile.h. An instruction can name a 16-bit lane only in the first 16 registers.
struct ByLane {
  using Sums = Vec;
  static constexpr int sums_per_vec = 1;
  static constexpr int step_bytes = sizeof(Real);

  template <int Step>
  PLUMB_INLINE static void add(Vec* sums, uint8x16_t weights, uint8x16_t x) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(*sums) : "w"(weights), "x"(x), "i"(Step));
  }
};

}  // namespace plumb::cpu::PLUMB_ISA
