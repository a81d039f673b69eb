#pragma once

#include <immintrin.h>

// AVX2 with FMA. Included by simd/vec.h.
namespace plumb::cpu::PLUMB_ISA {

using Real = float;
constexpr int lanes = 8;
constexpr int registers = 16;
/// 128 x 128 channels. Transforming larger ones as they stream in is as quick as reading four times the bytes.
constexpr int64_t most_kept_filter_bytes = int64_t{36} * 4 * 128 * 128;
using Vec = float __attribute__((vector_size(32)));

PLUMB_INLINE Vec splat(float x) { return _mm256_set1_ps(x); }
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
/// Spelled out, or g++ picks a form that overwrites a factor, and then has to move and spill the sums.
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) { asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b)); }
PLUMB_INLINE Vec at_least(Vec x, Vec bound) { return _mm256_max_ps(bound, x); }
PLUMB_INLINE Vec at_most(Vec x, Vec bound) { return _mm256_min_ps(bound, x); }
PLUMB_INLINE Vec square_root(Vec x) { return _mm256_sqrt_ps(x); }

PLUMB_INLINE Vec load_partial(const float* from, int count) {
  const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  return _mm256_maskload_ps(from, mask);
}

/// In pieces, since a masked store is microcoded on AMD cores.
PLUMB_INLINE void store_partial(float* to, Vec x, int count) {
  __m128 part = _mm256_castps256_ps128(x);
  if (count >= 4) {
    _mm_storeu_ps(to, part);
    part = _mm256_extractf128_ps(x, 1);
    to += 4;
  }
  if (count == 8) _mm_storeu_ps(to, part);
  if ((count & 2) != 0) {
    _mm_storeu_si64(to, _mm_castps_si128(part));
    part = _mm_movehl_ps(part, part);
    to += 2;
  }
  if ((count & 1) != 0) _mm_store_ss(to, part);
}

}  // namespace plumb::cpu::PLUMB_ISA
