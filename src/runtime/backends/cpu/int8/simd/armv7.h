#pragma once

#include <arm_neon.h>

#include "runtime/backends/cpu/int8/simd/int16_products.h"

// NEON on 32-bit Arm. Included by simd/vec.h.
namespace plumb::cpu::int8::PLUMB_ISA {

PLUMB_INLINE Ints widen(const uint8_t* from) {
  const int16x8_t words = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from)));
  return {vmovl_s16(vget_low_s16(words)), vmovl_s16(vget_high_s16(words))};
}

PLUMB_INLINE HalfInts round_to_even(HalfFloats x) {
  const float32x4_t lowest = vdupq_n_f32(-1024.0F);
  const float32x4_t whole = vdupq_n_f32(whole_floats);
  const float32x4_t kept = vminq_f32(vbslq_f32(vcgtq_f32(x, lowest), x, lowest), vdupq_n_f32(1024.0F));
  return vsubq_s32(vreinterpretq_s32_f32(vaddq_f32(kept, whole)), vreinterpretq_s32_f32(whole));
}
PLUMB_INLINE Ints round_to_even(Floats x) { return {round_to_even(x.low), round_to_even(x.high)}; }

PLUMB_INLINE Ints rounded_high_product(Ints x, Ints mantissa) {
  return {vqrdmulhq_s32(x.low, mantissa.low), vqrdmulhq_s32(x.high, mantissa.high)};
}

class Narrower {
 public:
  PLUMB_INLINE explicit Narrower(Narrowing to) : to_(to) {}

  PLUMB_INLINE Block operator()(const Ints (&steps)[4]) const {
    Block block;
    vst1q_u8(block.bytes, quantized(steps[0], steps[1]));
    vst1q_u8(block.bytes + 16, quantized(steps[2], steps[3]));
    return block;
  }

 private:
  PLUMB_INLINE int8x8_t bytes(Ints x) const {
    return vqmovn_s16(vqaddq_s16(vcombine_s16(vqmovn_s32(x.low), vqmovn_s32(x.high)), vdupq_n_s16(to_.zero_point)));
  }
  PLUMB_INLINE uint8x16_t quantized(Ints a, Ints b) const {
    const int8x16_t kept =
        vminq_s8(vmaxq_s8(vcombine_s8(bytes(a), bytes(b)), vdupq_n_s8(to_.low)), vdupq_n_s8(to_.high));
    return veorq_u8(vreinterpretq_u8_s8(kept), vdupq_n_u8(to_.flip));
  }

  Narrowing to_;
};

struct Pairs {
  int16x8_t first;
  int16x8_t second;
};

PLUMB_INLINE Pairs load_pairs(const void* from) {
  const int16x8x2_t parts = vld2q_s16(static_cast<const int16_t*>(from));
  return {parts.val[0], parts.val[1]};
}

PLUMB_INLINE Pairs splat_pair(const void* from) {
  const auto* pair = static_cast<const int16_t*>(from);
  return {vld1q_dup_s16(pair), vld1q_dup_s16(pair + 1)};
}

PLUMB_INLINE Ints add_pairs(Ints sums, Pairs x, Pairs w) {
  const auto add = [](Ints to, int16x8_t a, int16x8_t b) {
    return Ints{vmlal_s16(to.low, vget_low_s16(a), vget_low_s16(b)),
                vmlal_s16(to.high, vget_high_s16(a), vget_high_s16(b))};
  };
  return add(add(sums, x.first, w.first), x.second, w.second);
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
