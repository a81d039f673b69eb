#pragma once

#include <type_traits>

#include "runtime/backends/cpu/int8/kernels/declarations.h"

// Requantising while the sums are in registers, for a `Scaling` whose steps fit int16. Conversions and saturating
// instructions have one pipe of two, or half of one, so this does without them.
namespace plumb::cpu::int8::PLUMB_ISA {

/// What the sums start from.
PLUMB_INLINE const int32_t* first_sums(const Scaling& scaling) {
  return scaling.float_bias != nullptr ? scaling.float_bias : scaling.bias;
}

/// Takes all the sums through one stage, so that none waits. `step` also gets the parameter of each one's channel.
template <int Vecs, int Count, class Step>
PLUMB_INLINE void each(int32x4_t (&sums)[Count], Step step, const void* parameters = nullptr) {
  int32x4_t own[Vecs] = {};
  PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) {
    if constexpr (std::is_invocable_v<Step, int32x4_t, int32x4_t>)
      own[j] = vld1q_s32(static_cast<const int32_t*>(parameters) + 4 * j);
  }
  PLUMB_UNROLL for (int i = 0; i < Count; ++i) {
    int32x4_t result;
    if constexpr (std::is_invocable_v<Step, int32x4_t>) {
      result = __builtin_bit_cast(int32x4_t, step(sums[i]));
    } else {
      result = __builtin_bit_cast(int32x4_t, step(sums[i], own[i % Vecs]));
    }
    asm volatile("" : "+w"(result));
    sums[i] = result;
  }
}

PLUMB_INLINE float32x4_t real(int32x4_t x) {
  // clang would read the array of sums as floats, and then keep it in memory.
  asm("" : "+w"(x));
  return vreinterpretq_f32_s32(x);
}

/// `sums` are rows of `Vecs` vectors, from `channel` on.
template <int Vecs, int Count>
PLUMB_INLINE void requantize(int32x4_t (&sums)[Count], const Scaling& scaling, int64_t channel,
                             uint8x16_t (&out)[(Count + 3) / 4]) {
  const Narrowing to = scaling.narrowing;
  if (scaling.finish == Finish::HalfEven) {
    if (scaling.float_bias != nullptr) {
      each<Vecs>(sums, [](int32x4_t x) { return real(x) - whole_floats; });
    } else {
      each<Vecs>(sums, [](int32x4_t x) { return vcvtq_f32_s32(x); });
    }
    each<Vecs>(
        sums, [](int32x4_t x, int32x4_t factor) { return real(x) * real(factor); }, scaling.factor + channel);
    // This rounds, and leaves the step in the low bits.
    each<Vecs>(sums, [](int32x4_t x) { return real(x) + whole_floats; });
  } else {
    each<Vecs>(
        sums, [](int32x4_t x, int32x4_t mantissa) { return vqrdmulhq_s32(x, mantissa); }, scaling.mantissa + channel);
    // The shift rounds halves up, and the rule away from zero. A Relu hides the difference.
    if (to.low < to.zero_point) each<Vecs>(sums, [](int32x4_t x) { return vsraq_n_s32(x, x, 31); });
    each<Vecs>(
        sums, [](int32x4_t x, int32x4_t exponent) { return vrshlq_s32(x, exponent); }, scaling.exponent + channel);
  }
  constexpr int pairs = (Count + 1) / 2;
  int16x8_t steps[pairs];
  PLUMB_UNROLL for (int i = 0; i < pairs; ++i) steps[i] =
      vuzp1q_s16(vreinterpretq_s16_s32(sums[2 * i]), vreinterpretq_s16_s32(sums[min(2 * i + 1, Count - 1)]));
  PLUMB_UNROLL for (int16x8_t& x : steps) x = vmaxq_s16(x, vdupq_n_s16(static_cast<int16_t>(to.low - to.zero_point)));
  PLUMB_UNROLL for (int16x8_t& x : steps) x = vminq_s16(x, vdupq_n_s16(static_cast<int16_t>(to.high - to.zero_point)));
  PLUMB_UNROLL for (int i = 0; i < pairs; i += 2) out[i / 2] =
      vuzp1q_u8(vreinterpretq_u8_s16(steps[i]), vreinterpretq_u8_s16(steps[min(i + 1, pairs - 1)]));
  PLUMB_UNROLL for (uint8x16_t& x : out) x += vdupq_n_u8(static_cast<uint8_t>(to.zero_point + to.flip));
}

/// Stores row `row` of eight bytes.
PLUMB_INLINE void store_eight(uint8_t* to, const uint8x16_t* rows, int row) {
  store(to, vreinterpretq_u64_u8(rows[row / 2])[row % 2]);
}

/// For any other scaling: through memory.
template <int Count>
PLUMB_INLINE void finish_slowly(const int32x4_t (&sums)[Count], int vecs, const Scaling& scaling, int64_t channel,
                                Bytes out, Extent extent) {
  Ints copies[(Count + 7) / 8 * 4];
  PLUMB_UNROLL for (int64_t i = 0; i < Count; ++i) {
    int32x4_t sum = sums[i];
    // Otherwise g++ copies from the array, and so keeps that in memory all along.
    asm("" : "+w"(sum));
    vst1q_s32(reinterpret_cast<int32_t*>(copies) + 4 * i, sum);
  }
  (scaling.finish < Finish::Sums ? store_quantized : store_words)(copies, vecs / 2, scaling, channel, out, extent);
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
