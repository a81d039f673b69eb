#pragma once

// The masked load and store that SIMDe gains only in version 0.8.
#ifndef _mm512_maskz_loadu_ps
namespace plumb::cpu::PLUMB_ISA {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
PLUMB_INLINE simde__m512 _mm512_maskz_loadu_ps(uint16_t mask, const float* from) {
  simde__m512 x = {};
  for (int i = 0; i < 16; ++i) x[i] = ((mask >> i) & 1) != 0 ? from[i] : 0;
  return x;
}

PLUMB_INLINE void _mm512_mask_storeu_ps(float* to, uint16_t mask, simde__m512 x) {
  for (int i = 0; i < 16; ++i) {
    if (((mask >> i) & 1) != 0) to[i] = x[i];
  }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace plumb::cpu::PLUMB_ISA
#endif

// SIMDe's vectors live in memory anyway, and with them an unrolled tile takes minutes to compile.
#undef PLUMB_UNROLL
#define PLUMB_UNROLL
