#pragma once

#include "runtime/backends/cpu/panels/kernels.h"
#include "runtime/backends/cpu/simd/vec.h"

// How the parts of a panel become vectors of floats.

namespace plumb::cpu::PLUMB_ISA {

using panels::RoundedRun;
using panels::Weights;
using UnsignedBits = uint32_t __attribute__((vector_size(sizeof(Vec))));

constexpr int panel_vecs = panel_columns / lanes;
/// Of four bytes for each column.
constexpr int64_t line_bytes = int64_t{4} * panel_columns;

template <class T>
PLUMB_INLINE T load_as(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

PLUMB_INLINE Vec to_floats(Bits x) { return __builtin_convertvector(x, Vec); }
PLUMB_INLINE Bits shifted_up(Bits x, int count) {
  return __builtin_bit_cast(Bits, __builtin_bit_cast(UnsignedBits, x) << count);
}

#if defined(__AVX512F__)
PLUMB_INLINE Bits load_words(const void* from) {
  return __builtin_bit_cast(Bits, _mm512_maskz_cvtepu16_epi32(0xffff, load_as<__m256i>(from)));
}
PLUMB_INLINE Vec load_halves(const void* from) { return _mm512_maskz_cvtph_ps(0xffff, load_as<__m256i>(from)); }
#elif defined(__AVX2__)
PLUMB_INLINE Bits load_words(const void* from) {
  return __builtin_bit_cast(Bits, _mm256_cvtepu16_epi32(load_as<__m128i>(from)));
}
PLUMB_INLINE Vec load_halves(const void* from) { return _mm256_cvtph_ps(load_as<__m128i>(from)); }
#elif defined(PLUMB_MULTIPLIES_BY_LANE)
PLUMB_INLINE Bits load_words(const void* from) {
  return __builtin_bit_cast(Bits, vmovl_u16(load_as<uint16x4_t>(from)));
}
PLUMB_INLINE Vec load_halves(const void* from) { return vcvt_f32_f16(load_as<float16x4_t>(from)); }
#else
PLUMB_INLINE Bits load_words(const void* from) {
  using Words = uint16_t __attribute__((vector_size(2 * lanes)));
  return __builtin_convertvector(load_as<Words>(from), Bits);
}
/// No subnormal float takes part, since some processors flush those.
PLUMB_INLINE Vec load_halves(const void* from) {
  const Bits half = load_words(from);
  const Bits exponent = half & 0x7c00;
  const Bits normal = ((half & 0x7fff) << 13) + (112 << 23);
  const Bits small = bits_of(to_floats(half & 0x3ff) * 0x1p-24F);
  const Bits magnitude = exponent == 0 ? small : normal + ((exponent == 0x7c00) & (112 << 23));
  return from_bits(magnitude | shifted_up(half & 0x8000, 16));
}
#endif

/// The vector from element `index` on.
PLUMB_INLINE Vec load_floats(WeightElement element, const uint8_t* values, int64_t index) {
  if (element == WeightElement::Float16) return load_halves(values + 2 * index);
  if (element == WeightElement::BFloat16) return from_bits(shifted_up(load_words(values + 2 * index), 16));
  return load_as<Vec>(values + 4 * index);
}

/// In bytes from the start of a block.
struct BlockParts {
  int64_t zero_points;
  int64_t codes;

  PLUMB_INLINE explicit BlockParts(const WeightFormat& format)
      : zero_points(int64_t{panel_columns} * (format.scale == WeightElement::Float32 ? 4 : 2)),
        codes(zero_points + (format.has_zero_points ? panel_columns : 0)) {}

  PLUMB_INLINE Bits load_zero_points(const uint8_t* block, int column) const {
    using Bytes = int8_t __attribute__((vector_size(lanes)));
    return __builtin_convertvector(load_as<Bytes>(block + zero_points + column), Bits);
  }
};

constexpr int64_t bytes_ahead = 4096;

/// Weights come from memory once, and the processor's own prefetcher stops at each page.
PLUMB_INLINE void fetch(const uint8_t* from, int64_t ahead) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the weights.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + ahead), 0, 2);
}

PLUMB_INLINE void copy_floats(const float* from, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) store(to + i, load(from + i));
  if (i < count) __builtin_memcpy(to + i, from + i, (count - i) * sizeof(float));
}

template <class Pointer>
using Kernel = std::remove_pointer_t<Pointer>;
Kernel<decltype(panels::Kernels::expand)> expand;
Kernel<decltype(panels::Kernels::multiply_few)> multiply_few;

}  // namespace plumb::cpu::PLUMB_ISA
