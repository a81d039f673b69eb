#pragma once

#ifdef PLUMB_EMULATE_ISA
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#else
#include <immintrin.h>
#endif

// AVX2, and with PLUMB_VNNI the dot products of AVX-VNNI or AVX-512 VNNI on the same 256 bits. Included by simd/vec.h.
namespace plumb::cpu::int8::PLUMB_ISA {

constexpr int vector_bytes = 32;
constexpr int byte_step = 4;
constexpr int int16_step = 4;
constexpr Extent lane_taps = {1, 2};
constexpr bool signed_bytes = false;

using Ints = int32_t __attribute__((vector_size(32)));
using Floats = float __attribute__((vector_size(32)));
using Pairs = Ints;
using Block = Ints;

PLUMB_INLINE __m256i raw(Ints x) { return __builtin_bit_cast(__m256i, x); }
PLUMB_INLINE Ints ints(__m256i x) { return __builtin_bit_cast(Ints, x); }

PLUMB_INLINE Ints splat(int32_t x) { return ints(_mm256_set1_epi32(x)); }
PLUMB_INLINE Floats splat(float x) { return _mm256_set1_ps(x); }
PLUMB_INLINE Ints widen(const uint8_t* from) { return ints(_mm256_cvtepu8_epi32(_mm_loadu_si64(from))); }
PLUMB_INLINE Ints wrapping_add(Ints a, Ints b) { return ints(_mm256_add_epi32(raw(a), raw(b))); }
PLUMB_INLINE Ints wrapping_sub(Ints a, Ints b) { return ints(_mm256_sub_epi32(raw(a), raw(b))); }
PLUMB_INLINE Ints wrapping_mul(Ints a, Ints b) { return ints(_mm256_mullo_epi32(raw(a), raw(b))); }
PLUMB_INLINE Floats to_floats(Ints x) { return _mm256_cvtepi32_ps(raw(x)); }
PLUMB_INLINE Ints round_to_even(Floats x) { return ints(_mm256_cvtps_epi32(_mm256_min_ps(splat(1024.0F), x))); }

PLUMB_INLINE Ints rounded_high_product(Ints x, Ints mantissa) {
  const __m256i half = _mm256_set1_epi64x(1 << 30);
  const __m256i even = _mm256_add_epi64(_mm256_mul_epi32(raw(x), raw(mantissa)), half);
  const __m256i odd =
      _mm256_add_epi64(_mm256_mul_epi32(_mm256_srli_epi64(raw(x), 32), _mm256_srli_epi64(raw(mantissa), 32)), half);
  return ints(_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xaa));
}

/// From the register: a copy through memory would wait for the store to be forwarded.
template <int Size>
PLUMB_INLINE void store_part(uint8_t* to, Block block, int64_t part) {
  if constexpr (Size == block_bytes) return store(to, block);
  const __m128i half = part * Size < 16 ? _mm256_castsi256_si128(raw(block)) : _mm256_extracti128_si256(raw(block), 1);
  if constexpr (Size == 16) return store(to, half);
  store<int64_t>(to, part % 2 == 0 ? _mm_cvtsi128_si64(half) : _mm_extract_epi64(half, 1));
}

class Narrower {
 public:
  PLUMB_INLINE explicit Narrower(Narrowing to)
      : zero_point_(_mm256_set1_epi16(to.zero_point)),
        low_(_mm256_set1_epi8(to.low)),
        high_(_mm256_set1_epi8(to.high)),
        flip_(_mm256_set1_epi8(static_cast<char>(to.flip))) {}

  PLUMB_INLINE Block operator()(const Ints (&steps)[4]) const {
    const __m256i first = _mm256_adds_epi16(_mm256_packs_epi32(raw(steps[0]), raw(steps[1])), zero_point_);
    const __m256i second = _mm256_adds_epi16(_mm256_packs_epi32(raw(steps[2]), raw(steps[3])), zero_point_);
    const __m256i quantized = _mm256_min_epi8(_mm256_max_epi8(_mm256_packs_epi16(first, second), low_), high_);
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return __builtin_bit_cast(Block, _mm256_permutevar8x32_epi32(_mm256_xor_si256(quantized, flip_), order));
  }

 private:
  __m256i zero_point_;
  __m256i low_;
  __m256i high_;
  __m256i flip_;
};

#define PLUMB_HAS_BLOCK_OF_PAIRS
/// Unpacking works within halves, so the bytes are first put where it takes them from.
PLUMB_INLINE void store_block_of_pairs(int32_t* to, const uint8_t* first, const uint8_t* second, uint8_t flip) {
  const auto ordered = [&](const uint8_t* from) {
    const __m256i bytes = _mm256_xor_si256(load<__m256i>(from), _mm256_set1_epi8(static_cast<char>(flip)));
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
  };
  const __m256i a = ordered(first);
  const __m256i b = ordered(second);
  const __m256i pairs[2] = {_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)};
  PLUMB_UNROLL for (int64_t i = 0; i < 2; ++i) {
    store(to + 2 * i * lanes, _mm256_unpacklo_epi8(pairs[i], _mm256_setzero_si256()));
    store(to + (2 * i + 1) * lanes, _mm256_unpackhi_epi8(pairs[i], _mm256_setzero_si256()));
  }
}

PLUMB_INLINE Pairs load_pairs(const void* from) { return load<Ints>(from); }
PLUMB_INLINE Pairs splat_pair(const void* from) { return splat(load<int32_t>(from)); }

#ifdef PLUMB_VNNI
constexpr bool has_dot_product = true;
constexpr bool pairs_saturate = false;
constexpr int tile_rows = 6;

#ifdef __AVXVNNI__
PLUMB_INLINE Ints add_pairs(Ints sums, Pairs x, Pairs w) {
  return ints(_mm256_dpwssd_avx_epi32(raw(sums), raw(x), raw(w)));
}
PLUMB_INLINE Ints add_quads(Ints sums, Ints x, Ints w) {
  return ints(_mm256_dpbusd_avx_epi32(raw(sums), raw(x), raw(w)));
}
#else
PLUMB_INLINE Ints add_pairs(Ints sums, Pairs x, Pairs w) {
  return ints(_mm256_dpwssd_epi32(raw(sums), raw(x), raw(w)));
}
PLUMB_INLINE Ints add_quads(Ints sums, Ints x, Ints w) { return ints(_mm256_dpbusd_epi32(raw(sums), raw(x), raw(w))); }
#endif
#else
constexpr bool has_dot_product = false;
constexpr bool pairs_saturate = true;
constexpr int tile_rows = 4;

PLUMB_INLINE Ints add_pairs(Ints sums, Pairs x, Pairs w) {
  sums = wrapping_add(sums, ints(_mm256_madd_epi16(raw(x), raw(w))));
  // Keeps the compiler from regrouping the sums, which would spill them.
  asm("" : "+x"(sums));
  return sums;
}

PLUMB_INLINE Ints add_quads(Ints sums, Ints x, Ints w) {
  return add_pairs(sums, ints(_mm256_maddubs_epi16(raw(x), raw(w))), splat(0x10001));
}
#endif

/// A shuffle gives 0 for a negative index. So as an index falls by 16 at a time, it picks from the rows of the table up
/// to its own, and with each row XORed with the one before, all but its own cancel.
class Table {
 public:
  PLUMB_INLINE explicit Table(const uint8_t* entries) {
    for (int64_t row = 0; row < 16; ++row) {
      const __m128i before = row % 8 == 0 ? _mm_setzero_si128() : load<__m128i>(entries + 16 * (row - 1));
      rows_[row] = _mm256_broadcastsi128_si256(_mm_xor_si128(load<__m128i>(entries + 16 * row), before));
    }
  }

  PLUMB_INLINE Block operator()(const uint8_t* from) const {
    const auto bytes = load<__m256i>(from);
    __m256i index = _mm256_and_si256(bytes, _mm256_set1_epi8(0x7f));
    __m256i lower = _mm256_setzero_si256();
    __m256i upper = lower;
    PLUMB_UNROLL for (int row = 0; row < 8; ++row) {
      lower = _mm256_xor_si256(lower, _mm256_shuffle_epi8(rows_[row], index));
      upper = _mm256_xor_si256(upper, _mm256_shuffle_epi8(rows_[row + 8], index));
      index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
      asm("" : "+x"(index), "+x"(lower), "+x"(upper));
    }
    return __builtin_bit_cast(Block, _mm256_blendv_epi8(lower, upper, bytes));
  }

 private:
  __m256i rows_[16];
};

}  // namespace plumb::cpu::int8::PLUMB_ISA
