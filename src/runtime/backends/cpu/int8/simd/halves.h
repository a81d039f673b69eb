#pragma once

// Eight lanes as two vectors of 128 bits, which compilers keep in registers better than one that they must split.
namespace plumb::cpu::int8::PLUMB_ISA {

constexpr int vector_bytes = 16;

/// The quantised values of four vectors.
struct Block {
  uint8_t bytes[block_bytes];
};

template <int Size>
PLUMB_INLINE void store_part(uint8_t* to, const Block& block, int64_t part) {
  __builtin_memcpy(to, block.bytes + part * Size, Size);
}

template <class Half>
struct Halves {
  Half low;
  Half high;
};

using HalfInts = int32_t __attribute__((vector_size(16)));
using HalfUnsigned = uint32_t __attribute__((vector_size(16)));
using HalfFloats = float __attribute__((vector_size(16)));
using Ints = Halves<HalfInts>;
using Floats = Halves<HalfFloats>;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PLUMB_ON_HALVES(op)                                               \
  template <class Half>                                                   \
  PLUMB_INLINE Halves<Half> operator op(Halves<Half> a, Halves<Half> b) { \
    return {a.low op b.low, a.high op b.high};                            \
  }
// NOLINTEND(bugprone-macro-parentheses)
PLUMB_ON_HALVES(+)
PLUMB_ON_HALVES(-)
PLUMB_ON_HALVES(*)
PLUMB_ON_HALVES(/)
PLUMB_ON_HALVES(&)
PLUMB_ON_HALVES(|)
PLUMB_ON_HALVES(^)
PLUMB_ON_HALVES(<<)
PLUMB_ON_HALVES(>>)
PLUMB_ON_HALVES(>)
#undef PLUMB_ON_HALVES

PLUMB_INLINE Ints splat(int32_t x) { return {HalfInts{x, x, x, x}, HalfInts{x, x, x, x}}; }
PLUMB_INLINE Floats splat(float x) { return {HalfFloats{x, x, x, x}, HalfFloats{x, x, x, x}}; }

PLUMB_INLINE Halves<HalfUnsigned> as_unsigned(Ints x) {
  return {__builtin_bit_cast(HalfUnsigned, x.low), __builtin_bit_cast(HalfUnsigned, x.high)};
}
PLUMB_INLINE Ints as_signed(Halves<HalfUnsigned> x) {
  return {__builtin_bit_cast(HalfInts, x.low), __builtin_bit_cast(HalfInts, x.high)};
}
PLUMB_INLINE Ints wrapping_add(Ints a, Ints b) { return as_signed(as_unsigned(a) + as_unsigned(b)); }
PLUMB_INLINE Ints wrapping_sub(Ints a, Ints b) { return as_signed(as_unsigned(a) - as_unsigned(b)); }
PLUMB_INLINE Ints wrapping_mul(Ints a, Ints b) { return as_signed(as_unsigned(a) * as_unsigned(b)); }

PLUMB_INLINE Floats to_floats(Ints x) {
  return {__builtin_convertvector(x.low, HalfFloats), __builtin_convertvector(x.high, HalfFloats)};
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
