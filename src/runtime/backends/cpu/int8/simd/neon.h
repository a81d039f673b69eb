#pragma once

#define PLUMB_SUMS_ROWS

#include <arm_neon.h>

#include "runtime/backends/cpu/int8/simd/halves.h"

// NEON, with the dot products or the matrix products of bytes if the compiler's flags allow them. Included by
// simd/vec.h.
namespace plumb::cpu::int8::PLUMB_ISA {

constexpr bool signed_bytes = true;
constexpr bool pairs_saturate = false;
constexpr int int16_step = 2;
#ifdef __ARM_FEATURE_DOTPROD
constexpr bool has_dot_product = true;
constexpr Extent lane_taps = {3, 1};
#else
constexpr bool has_dot_product = false;
constexpr Extent lane_taps = {1, 1};
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
constexpr int byte_step = 8;
#else
constexpr int byte_step = has_dot_product ? 4 : 2;
#endif

PLUMB_INLINE Ints widen(const uint8_t* from) {
  const int16x8_t words = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from)));
  return {vmovl_s16(vget_low_s16(words)), vmovl_high_s16(words)};
}

PLUMB_INLINE Ints round_to_even(Floats x) {
  const float32x4_t lowest = vdupq_n_f32(-1024.0F);
  return {vcvtnq_s32_f32(vmaxnmq_f32(x.low, lowest)), vcvtnq_s32_f32(vmaxnmq_f32(x.high, lowest))};
}

PLUMB_INLINE Ints rounded_high_product(Ints x, Ints mantissa) {
  return {vqrdmulhq_s32(x.low, mantissa.low), vqrdmulhq_s32(x.high, mantissa.high)};
}

class Narrower {
 public:
  PLUMB_INLINE explicit Narrower(Narrowing to)
      : zero_point_(vdupq_n_s16(to.zero_point)),
        low_(vdupq_n_s8(to.low)),
        high_(vdupq_n_s8(to.high)),
        flip_(vdupq_n_u8(to.flip)) {}

  PLUMB_INLINE Block operator()(const Ints (&steps)[4]) const {
    Block block;
    vst1q_u8(block.bytes, quantized(steps[0], steps[1]));
    vst1q_u8(block.bytes + 16, quantized(steps[2], steps[3]));
    return block;
  }

 private:
  PLUMB_INLINE int16x8_t words(Ints x) const {
    return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x.low), x.high), zero_point_);
  }
  PLUMB_INLINE uint8x16_t quantized(Ints a, Ints b) const {
    const int8x16_t bytes = vqmovn_high_s16(vqmovn_s16(words(a)), words(b));
    return veorq_u8(vreinterpretq_u8_s8(vminq_s8(vmaxq_s8(bytes, low_), high_)), flip_);
  }

  int16x8_t zero_point_;
  int8x16_t low_;
  int8x16_t high_;
  uint8x16_t flip_;
};

class Table {
 public:
  PLUMB_INLINE explicit Table(const uint8_t* entries) {
    PLUMB_UNROLL for (int64_t i = 0; i < 4; ++i) quarters_[i] = vld1q_u8_x4(entries + 64 * i);
  }

  PLUMB_INLINE Block operator()(const uint8_t* from) const {
    Block block;
    PLUMB_UNROLL for (int half = 0; half < block_bytes; half += 16) {
      const uint8x16_t index = vld1q_u8(from + half);
      uint8x16_t found = vqtbl4q_u8(quarters_[0], index);
      PLUMB_UNROLL for (int i = 1; i < 4; ++i) found =
          vqtbx4q_u8(found, quarters_[i], veorq_u8(index, vdupq_n_u8(64 * i)));
      vst1q_u8(block.bytes + half, found);
    }
    return block;
  }

 private:
  uint8x16x4_t quarters_[4];
};

}  // namespace plumb::cpu::int8::PLUMB_ISA
