#pragma once

// Partial loads and stores for four-lane instruction sets, which have no masks.
namespace plumb::cpu::PLUMB_ISA {

PLUMB_INLINE Vec load_partial(const float* from, int count) {
  return Vec{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

PLUMB_INLINE void store_partial(float* to, Vec x, int count) {
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
  if (count > 3) to[3] = x[3];
}

}  // namespace plumb::cpu::PLUMB_ISA
