#pragma once

// As the float kernels, these are compiled once per instruction set into the namespace PLUMB_ISA, and call no inline
// function from outside it. An instruction set's header gives:
// - `Ints` and `Floats` of eight lanes, with `splat`, `widen` from bytes and wrapping arithmetic;
// - `round_to_even`, which may saturate past 1024 and takes NaN far below zero, and `rounded_high_product`;
// - the constants of `Kernels`; unless it has products of its own, `add_pairs` of int16 and perhaps `add_quads` of
// bytes;
// - a `Block` of 32 quantised values with `store_part`, a `Narrower` from four vectors to one, and a `Table` of 256
// bytes.

#include "runtime/backends/cpu/int8/kernels/kernels.h"

#define PLUMB_INLINE [[gnu::always_inline]] inline
#define PLUMB_UNROLL _Pragma("GCC unroll 36")

namespace plumb::cpu::int8::PLUMB_ISA {

constexpr int block_bytes = 4 * lanes;

template <class T>
PLUMB_INLINE constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
PLUMB_INLINE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

template <class T>
PLUMB_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
template <class T>
PLUMB_INLINE void store(void* to, const T& value) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// Copies up to 32 bytes without a call.
PLUMB_INLINE void copy_few(uint8_t* to, const uint8_t* from, int64_t count) {
  const auto both_ends = [&]<int Size>() {
    __builtin_memcpy(to, from, Size);
    __builtin_memcpy(to + count - Size, from + count - Size, Size);
  };
  if (count >= 16) return both_ends.template operator()<16>();
  if (count >= 8) return both_ends.template operator()<8>();
  if (count >= 4) return both_ends.template operator()<4>();
  if (count >= 2) return both_ends.template operator()<2>();
  if (count == 1) *to = *from;
}

/// Calls `body(first)` for pieces of `size` that cover [0, length), which holds at least one. The last may overlap.
template <class Body>
PLUMB_INLINE void for_each_piece(int64_t length, int64_t size, Body body) {
  for (int64_t first = 0; first < length; first += size) body(min(first, length - size));
}

}  // namespace plumb::cpu::int8::PLUMB_ISA

#include PLUMB_ISA_HEADER

namespace plumb::cpu::int8::PLUMB_ISA {

using ByteVector = uint8_t __attribute__((vector_size(vector_bytes)));
using WordVector = int16_t __attribute__((vector_size(vector_bytes)));

/// Eight pairs of int16, each of a flipped byte from either side.
PLUMB_INLINE void store_pairs(int32_t* to, const uint8_t* first, const uint8_t* second, uint8_t flip) {
  store(to, (widen(first) | widen(second) << splat(16)) ^ splat(flip * 0x10001));
}

#ifndef PLUMB_HAS_BLOCK_OF_PAIRS
PLUMB_INLINE void store_block_of_pairs(int32_t* to, const uint8_t* first, const uint8_t* second, uint8_t flip) {
  PLUMB_UNROLL for (int i = 0; i < block_bytes; i += lanes) store_pairs(to + i, first + i, second + i, flip);
}
#endif

}  // namespace plumb::cpu::int8::PLUMB_ISA
