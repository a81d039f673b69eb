#pragma once

#include "runtime/backends/cpu/panels/loads.h"

// `Codes` holds one run of the codes of a vector of columns in registers, and multiplies it by a run of a row. It holds
// each `offset` above its value less the usual zero point. The registers have room for `held_vecs` of them.

namespace plumb::cpu::PLUMB_ISA {

constexpr int quads = RoundedRun::length / 4;

/// Four codes for each column, from 0 to 15 or as int8.
template <bool IsInt4>
PLUMB_INLINE Bits load_quad(const uint8_t* lines, int quad) {
  const auto line = load_as<Bits>(lines + (IsInt4 ? quad / 2 : quad) * line_bytes);
#ifdef PLUMB_MULTIPLIES_BY_LANE
  if (IsInt4 && quad % 2 == 1) return __builtin_bit_cast(Bits, __builtin_bit_cast(uint8x16_t, line) >> 4);
#endif
  return IsInt4 ? line >> quad % 2 * 4 & 0x0f0f0f0f : line;
}

PLUMB_INLINE Bits splat_quad(const RoundedRun& run, int quad) {
  return Bits{} + load_as<int32_t>(run.values + 4L * quad);
}

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

constexpr int held_vecs = registers / 16;

template <bool IsInt4>
struct Codes {
  static constexpr int offset = IsInt4 ? 8 : 128;
  Bits held[quads];

  PLUMB_INLINE void load(const uint8_t* lines) {
    PLUMB_UNROLL for (int i = 0; i < quads; ++i) held[i] =
        load_quad<IsInt4>(lines, i) ^ (IsInt4 ? 0 : static_cast<int32_t>(0x80808080));
  }

  /// Spelled out, or g++ moves the sums between registers.
  PLUMB_INLINE Bits times(const RoundedRun& run) const {
    Bits sums = Bits{} + run.correction;
    PLUMB_UNROLL for (int i = 0; i < quads; ++i) {
#ifdef __AVXVNNI__
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(held[i]), "x"(splat_quad(run, i)));
#else
      asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(held[i]), "v"(splat_quad(run, i)));
#endif
    }
    return sums;
  }
};

#elif defined(__AVX2__) && !defined(__AVX512F__)

constexpr int held_vecs = 1;

template <bool IsInt4>
struct Codes {
  static constexpr int offset = IsInt4 ? 8 : 0;
  __m256i held[quads];
  const uint8_t* signs;

  PLUMB_INLINE void load(const uint8_t* lines) {
    signs = lines;
    PLUMB_UNROLL for (int i = 0; i < quads; ++i) {
      held[i] = __builtin_bit_cast(__m256i, load_quad<IsInt4>(lines, i));
      if (!IsInt4) held[i] = _mm256_abs_epi8(held[i]);
    }
  }

  /// 16 bits hold the products of a whole run of 4-bit codes, but only two of a magnitude and a signed byte.
  PLUMB_INLINE Bits times(const RoundedRun& run) const {
    const __m256i ones = _mm256_set1_epi16(1);
    __m256i sums = _mm256_setzero_si256();
    PLUMB_UNROLL for (int i = 0; i < quads; ++i) {
      auto x = __builtin_bit_cast(__m256i, splat_quad(run, i));
      if (!IsInt4) x = _mm256_sign_epi8(x, load_as<__m256i>(signs + i * line_bytes));
      const __m256i pairs = _mm256_maddubs_epi16(held[i], x);
      sums = IsInt4 ? _mm256_add_epi16(sums, pairs) : _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, ones));
    }
    return IsInt4 ? __builtin_bit_cast(Bits, _mm256_madd_epi16(sums, ones)) + run.correction
                  : __builtin_bit_cast(Bits, sums);
  }
};

#elif defined(PLUMB_MULTIPLIES_BY_LANE)

constexpr int held_vecs = 2;

template <bool IsInt4>
struct Codes {
  static constexpr int offset = IsInt4 ? 8 : 0;
  int8x16_t held[quads];

  PLUMB_INLINE void load(const uint8_t* lines) {
    PLUMB_UNROLL for (int i = 0; i < quads; ++i) held[i] = __builtin_bit_cast(int8x16_t, load_quad<IsInt4>(lines, i));
  }

#ifdef __ARM_FEATURE_DOTPROD
  PLUMB_INLINE Bits times(const RoundedRun& run) const {
    int32x4_t sums = vdupq_n_s32(IsInt4 ? run.correction : 0);
    PLUMB_UNROLL for (int i = 0; i < quads; i += 4) {
      const int8x16_t x = vld1q_s8(run.values + 4L * i);
      sums = vdotq_laneq_s32(vdotq_laneq_s32(sums, held[i], x, 0), held[i + 1], x, 1);
      sums = vdotq_laneq_s32(vdotq_laneq_s32(sums, held[i + 2], x, 2), held[i + 3], x, 3);
    }
    return __builtin_bit_cast(Bits, sums);
  }
#else
  /// 16 bits hold the products of a whole run of 4-bit codes, but only two of bytes.
  PLUMB_INLINE Bits times(const RoundedRun& run) const {
    constexpr int together = IsInt4 ? quads : 2;
    int32x4_t sums[2] = {};
    PLUMB_UNROLL for (int first = 0; first < quads; first += together) {
      int16x8_t products[2];
      PLUMB_UNROLL for (int i = first; i < first + together; ++i) {
        const auto x = __builtin_bit_cast(int8x16_t, splat_quad(run, i));
        const int8x8_t low = vget_low_s8(held[i]);
        products[0] = i == first ? vmull_s8(low, vget_low_s8(x)) : vmlal_s8(products[0], low, vget_low_s8(x));
        products[1] = i == first ? vmull_high_s8(held[i], x) : vmlal_high_s8(products[1], held[i], x);
      }
      PLUMB_UNROLL for (int j = 0; j < 2; ++j) sums[j] = vpadalq_s16(sums[j], products[j]);
    }
    return __builtin_bit_cast(Bits, vpaddq_s32(sums[0], sums[1])) + (IsInt4 ? run.correction : 0);
  }
#endif

#ifdef __ARM_FEATURE_MATMUL_INT8
#define PLUMB_MULTIPLIES_PAIRS
  /// Makes each vector two columns of eight codes, for `times_pair`.
  PLUMB_INLINE void arrange_for_pairs() {
    PLUMB_UNROLL for (int i = 0; i < quads; i += 2) {
      const int32x4x2_t zipped = vzipq_s32(vreinterpretq_s32_s8(held[i]), vreinterpretq_s32_s8(held[i + 1]));
      held[i] = vreinterpretq_s8_s32(zipped.val[0]);
      held[i + 1] = vreinterpretq_s8_s32(zipped.val[1]);
    }
  }

  PLUMB_INLINE void times_pair(const RoundedRun* runs, Bits (&sums)[2]) const {
    const int32x4_t start = vcombine_s32(vdup_n_s32(runs[0].correction), vdup_n_s32(runs[1].correction));
    int32x4_t squares[2] = {start, start};
    PLUMB_UNROLL for (int i = 0; i < quads; i += 2) {
      const int8x16_t x = vcombine_s8(vld1_s8(runs[0].values + 4L * i), vld1_s8(runs[1].values + 4L * i));
      PLUMB_UNROLL for (int j = 0; j < 2; ++j) squares[j] = vmmlaq_s32(squares[j], x, held[i + j]);
    }
    sums[0] = __builtin_bit_cast(Bits, vcombine_s32(vget_low_s32(squares[0]), vget_low_s32(squares[1])));
    sums[1] = __builtin_bit_cast(Bits, vcombine_s32(vget_high_s32(squares[0]), vget_high_s32(squares[1])));
  }
#endif
};

#else

constexpr int held_vecs = 1;

template <bool IsInt4>
struct Codes {
  using Words = int16_t __attribute__((vector_size(sizeof(Vec))));
  static constexpr int offset = IsInt4 ? 8 : 0;
  Bits held[quads];

  PLUMB_INLINE void load(const uint8_t* lines) {
    PLUMB_UNROLL for (int i = 0; i < quads; ++i) held[i] = load_quad<IsInt4>(lines, i);
  }

  PLUMB_INLINE Bits times(const RoundedRun& run) const {
    const auto upper_bytes = [](Bits x) { return __builtin_bit_cast(Words, x) >> 8; };
    Bits sums = Bits{} + run.correction;
    for (int i = 0; i < quads; ++i) {
      const Bits x = splat_quad(run, i);
      const auto pairs =
          __builtin_bit_cast(Bits, upper_bytes(held[i]) * upper_bytes(x) +
                                       upper_bytes(shifted_up(held[i], 8)) * upper_bytes(shifted_up(x, 8)));
      sums += (pairs >> 16) + (shifted_up(pairs, 16) >> 16);
    }
    return sums;
  }
};

#endif

}  // namespace plumb::cpu::PLUMB_ISA
