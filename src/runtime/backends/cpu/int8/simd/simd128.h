#pragma once

#include <wasm_simd128.h>

#include "runtime/backends/cpu/int8/simd/int16_products.h"

// WebAssembly's vectors. Included by simd/vec.h.
namespace plumb::cpu::int8::PLUMB_ISA {

PLUMB_INLINE Ints widen(const uint8_t* from) {
  const v128_t words = wasm_u16x8_load8x8(from);
  return {wasm_u32x4_extend_low_u16x8(words), wasm_u32x4_extend_high_u16x8(words)};
}

PLUMB_INLINE HalfInts round_to_even(HalfFloats x) {
  const HalfFloats whole = splat(whole_floats).low;
  const HalfFloats kept =
      __builtin_wasm_pmin_f32x4(__builtin_wasm_pmax_f32x4(splat(-1024.0F).low, x), splat(1024.0F).low);
  return __builtin_bit_cast(HalfInts, kept + whole) - __builtin_bit_cast(HalfInts, whole);
}
PLUMB_INLINE Ints round_to_even(Floats x) { return {round_to_even(x.low), round_to_even(x.high)}; }

PLUMB_INLINE HalfInts rounded_high_product(HalfInts x, HalfInts mantissa) {
  const auto rounded = [](v128_t product) {
    return wasm_u64x2_shr(wasm_i64x2_add(product, wasm_i64x2_splat(1 << 30)), 31);
  };
  return __builtin_shufflevector(rounded(wasm_i64x2_extmul_low_i32x4(x, mantissa)),
                                 rounded(wasm_i64x2_extmul_high_i32x4(x, mantissa)), 0, 2, 4, 6);
}
PLUMB_INLINE Ints rounded_high_product(Ints x, Ints mantissa) {
  return {rounded_high_product(x.low, mantissa.low), rounded_high_product(x.high, mantissa.high)};
}

class Narrower {
 public:
  PLUMB_INLINE explicit Narrower(Narrowing to)
      : zero_point_(wasm_i16x8_splat(to.zero_point)),
        low_(wasm_i8x16_splat(to.low)),
        high_(wasm_i8x16_splat(to.high)),
        flip_(wasm_u8x16_splat(to.flip)) {}

  PLUMB_INLINE Block operator()(const Ints (&steps)[4]) const {
    Block block;
    wasm_v128_store(block.bytes, quantized(steps[0], steps[1]));
    wasm_v128_store(block.bytes + 16, quantized(steps[2], steps[3]));
    return block;
  }

 private:
  PLUMB_INLINE v128_t words(Ints x) const {
    return wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(x.low, x.high), zero_point_);
  }
  PLUMB_INLINE v128_t quantized(Ints a, Ints b) const {
    return wasm_i8x16_min(wasm_i8x16_max(wasm_i8x16_narrow_i16x8(words(a), words(b)), low_), high_) ^ flip_;
  }

  v128_t zero_point_;
  v128_t low_;
  v128_t high_;
  v128_t flip_;
};

using Pairs = Ints;

PLUMB_INLINE Pairs load_pairs(const void* from) { return load<Ints>(from); }
PLUMB_INLINE Pairs splat_pair(const void* from) { return splat(load<int32_t>(from)); }
PLUMB_INLINE Ints add_pairs(Ints sums, Pairs x, Pairs w) {
  return wrapping_add(sums, {wasm_i32x4_dot_i16x8(x.low, w.low), wasm_i32x4_dot_i16x8(x.high, w.high)});
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
