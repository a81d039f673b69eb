#pragma once

#include "runtime/backends/cpu/int8/simd/avx2.h"

// AVX-512 VNNI. A vector holds the sums of a whole panel, which products, depthwise layers and their rounding use.
#define PLUMB_HAS_PANEL_VECTORS
namespace plumb::cpu::int8::PLUMB_ISA {

using PanelSums = int32_t __attribute__((vector_size(64)));
using PanelFloats = float __attribute__((vector_size(64)));

PLUMB_INLINE __m512i raw(PanelSums x) { return __builtin_bit_cast(__m512i, x); }
PLUMB_INLINE PanelSums splat_step(const void* from) { return PanelSums{} + load<int32_t>(from); }

/// Spelled out, or g++ moves the sums between registers.
template <bool AsInt16>
PLUMB_INLINE void add_products(PanelSums& sums, PanelSums x, PanelSums weights) {
  if constexpr (AsInt16) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(weights));
  } else {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(weights));
  }
}

PLUMB_INLINE PanelSums add_pairs(PanelSums sums, PanelSums x, PanelSums weights) {
  add_products<true>(sums, x, weights);
  return sums;
}

/// As `round_to_even` of the sums times the factors.
PLUMB_INLINE PanelSums rounded_product(PanelSums sums, PanelFloats factors) {
  const PanelFloats steps = __builtin_convertvector(sums, PanelFloats) * factors;
  return __builtin_bit_cast(
      PanelSums, _mm512_maskz_cvtps_epi32(0xffff, _mm512_maskz_min_ps(0xffff, _mm512_set1_ps(1024.0F), steps)));
}

/// As `Narrower`, for a row of up to four panels, of which it stores `count` bytes.
class PanelNarrower {
 public:
  PLUMB_INLINE PanelNarrower(Narrowing to, int64_t count)
      : zero_point_(_mm512_set1_epi16(to.zero_point)),
        low_(_mm512_set1_epi8(to.low)),
        high_(_mm512_set1_epi8(to.high)),
        flip_(_mm512_set1_epi8(static_cast<char>(to.flip))),
        wanted_(~uint64_t{0} >> (64 - count)) {}

  template <int Panels>
  PLUMB_INLINE void store_row(uint8_t* to, const PanelSums (&steps)[Panels]) const {
    const auto pair = [&](int first) {
      const __m512i words = _mm512_packs_epi32(raw(steps[first]), raw(steps[min(first + 1, Panels - 1)]));
      return _mm512_adds_epi16(words, zero_point_);
    };
    const __m512i bytes = _mm512_packs_epi16(pair(0), pair(Panels > 2 ? 2 : 0));
    const __m512i quantized = _mm512_xor_si512(_mm512_min_epi8(_mm512_max_epi8(bytes, low_), high_), flip_);
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    _mm512_mask_storeu_epi8(to, wanted_, _mm512_maskz_permutexvar_epi32(0xffff, order, quantized));
  }

 private:
  __m512i zero_point_;
  __m512i low_;
  __m512i high_;
  __m512i flip_;
  __mmask64 wanted_;
};

/// As `Table`, for 64 bytes at once.
class PanelTable {
 public:
  PLUMB_INLINE explicit PanelTable(const uint8_t* entries) {
    PLUMB_UNROLL for (int64_t i = 0; i < 4; ++i) words_[i] = load<__m512i>(entries + 64 * i);
  }

  PLUMB_INLINE __m512i operator()(__m512i bytes) const {
    return _mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, find(_mm512_slli_epi16(bytes, 8)),
                                  _mm512_slli_epi16(find(bytes), 8));
  }

 private:
  /// The entry for each word's upper byte, in its lower one. A word of the table holds two entries.
  PLUMB_INLINE __m512i find(__m512i x) const {
    const __m512i index = _mm512_srli_epi16(x, 9);
    const __m512i pairs =
        _mm512_mask_blend_epi16(_mm512_movepi16_mask(x), _mm512_permutex2var_epi16(words_[0], index, words_[1]),
                                _mm512_permutex2var_epi16(words_[2], index, words_[3]));
    return _mm512_srlv_epi16(pairs, _mm512_and_si512(_mm512_srli_epi16(x, 5), _mm512_set1_epi16(8)));
  }

  __m512i words_[4];
};

}  // namespace plumb::cpu::int8::PLUMB_ISA
