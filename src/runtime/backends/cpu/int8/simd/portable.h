#pragma once

#include "runtime/backends/cpu/int8/simd/int16_products.h"

// The compiler's own vectors, for any CPU. Included by simd/vec.h.
namespace plumb::cpu::int8::PLUMB_ISA {

PLUMB_INLINE Ints widen(const uint8_t* from) {
  return {HalfInts{from[0], from[1], from[2], from[3]}, HalfInts{from[4], from[5], from[6], from[7]}};
}

PLUMB_INLINE HalfInts round_to_even(HalfFloats x) {
  // Floats of this size have no fraction.
  constexpr float whole = 0x1.8p23F;
  x = x > -1024.0F ? x : -1024.0F;
  x = x < 1024.0F ? x : 1024.0F;
  return __builtin_convertvector(x + whole - whole, HalfInts);
}
PLUMB_INLINE Ints round_to_even(Floats x) { return {round_to_even(x.low), round_to_even(x.high)}; }

PLUMB_INLINE Ints rounded_high_product(Ints x, Ints mantissa) {
  for (int i = 0; i < lanes / 2; ++i) {
    x.low[i] = static_cast<int32_t>((int64_t{x.low[i]} * mantissa.low[i] + (1 << 30)) >> 31);
    x.high[i] = static_cast<int32_t>((int64_t{x.high[i]} * mantissa.high[i] + (1 << 30)) >> 31);
  }
  return x;
}

class Narrower {
 public:
  PLUMB_INLINE explicit Narrower(Narrowing to) : to_(to) {}

  [[gnu::noinline]] Block operator()(const Ints (&steps)[4]) const {
    int32_t values[block_bytes];
    __builtin_memcpy(values, steps, sizeof values);
    Block block;
    for (int i = 0; i < block_bytes; ++i) {
      const int32_t kept = min(max(values[i], to_.low - to_.zero_point), to_.high - to_.zero_point);
      block.bytes[i] = static_cast<uint8_t>((kept + to_.zero_point) ^ to_.flip);
    }
    return block;
  }

 private:
  Narrowing to_;
};

struct Pairs {
  Ints first;
  Ints second;
};

PLUMB_INLINE Pairs split_pairs(Ints both) { return {both << splat(16) >> splat(16), both >> splat(16)}; }
PLUMB_INLINE Pairs load_pairs(const void* from) { return split_pairs(load<Ints>(from)); }
PLUMB_INLINE Pairs splat_pair(const void* from) { return split_pairs(splat(load<int32_t>(from))); }
PLUMB_INLINE Ints add_pairs(Ints sums, Pairs x, Pairs w) {
  return wrapping_add(sums, x.first * w.first + x.second * w.second);
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
