#pragma once

#ifdef PLUMB_EMULATE_ISA
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/sqrt.h>

#include "runtime/backends/cpu/simd/avx512_emulated_masks.h"
#else
// g++ 12 takes the deliberately undefined vector inside its own intrinsics for a mistake.
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <immintrin.h>
#endif

// AVX-512F. Included by simd/vec.h.
namespace plumb::cpu::PLUMB_ISA {

using Real = float;
constexpr int lanes = 16;
constexpr int registers = 32;
constexpr int64_t most_kept_filter_bytes = int64_t{36} * 4 * 128 * 128;
using Vec = float __attribute__((vector_size(64)));

PLUMB_INLINE Vec splat(float x) { return _mm512_set1_ps(x); }
PLUMB_INLINE Vec mul_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
#ifdef PLUMB_EMULATE_ISA
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) { sum = mul_add(a, b, sum); }
#else
/// Spelled out for the same reason as in avx2.h.
PLUMB_INLINE void accumulate(Vec& sum, Vec a, Vec b) { asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); }
#endif
PLUMB_INLINE Vec at_least(Vec x, Vec bound) { return _mm512_max_ps(bound, x); }
PLUMB_INLINE Vec at_most(Vec x, Vec bound) { return _mm512_min_ps(bound, x); }
PLUMB_INLINE Vec square_root(Vec x) { return _mm512_sqrt_ps(x); }

PLUMB_INLINE uint16_t first_lanes(int count) { return static_cast<uint16_t>((1U << count) - 1); }
PLUMB_INLINE Vec load_partial(const float* from, int count) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
PLUMB_INLINE void store_partial(float* to, Vec x, int count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }

}  // namespace plumb::cpu::PLUMB_ISA
