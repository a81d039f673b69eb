#pragma once

// WebAssembly's vectors, which have a fused multiply-add only with relaxed SIMD. Included by simd/vec.h.
namespace plumb::cpu::PLUMB_ISA {

using Real = float;
constexpr int lanes = 4;
/// Of an x86 host.
constexpr int registers = 16;
constexpr int64_t most_kept_filter_bytes = int64_t{36} * 4 * 512 * 512;
using Vec = float __attribute__((vector_size(16)));

PLUMB_INLINE Vec splat(float x) { return Vec{x, x, x, x}; }
#ifdef __wasm_relaxed_simd__
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return __builtin_wasm_relaxed_madd_f32x4(a, b, c); }
#else
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return a * b + c; }
#endif
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) {
  sum = mul_add(a, b, sum);
  // Otherwise clang gathers the products of each sum into one expression, and the engine spills their operands.
  asm volatile("" : "+r"(sum));
}
PLUMB_INLINE Vec at_least(Vec x, Vec bound) { return __builtin_wasm_pmax_f32x4(x, bound); }
PLUMB_INLINE Vec at_most(Vec x, Vec bound) { return __builtin_wasm_pmin_f32x4(x, bound); }
PLUMB_INLINE Vec square_root(Vec x) { return __builtin_wasm_sqrt_f32x4(x); }

}  // namespace plumb::cpu::PLUMB_ISA

#include "runtime/backends/cpu/simd/partial_by_lane.h"
