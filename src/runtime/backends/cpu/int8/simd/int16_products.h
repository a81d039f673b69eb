#pragma once

#include "runtime/backends/cpu/int8/simd/halves.h"

// What the instruction sets share that multiply only int16, and look bytes up one by one.
namespace plumb::cpu::int8::PLUMB_ISA {

constexpr int byte_step = 0;
constexpr int int16_step = 4;
constexpr Extent lane_taps = {1, 2};
constexpr bool has_dot_product = false;
constexpr bool signed_bytes = false;
constexpr bool pairs_saturate = false;
constexpr int tile_rows = 2;

class Table {
 public:
  PLUMB_INLINE explicit Table(const uint8_t* entries) : entries_(entries) {}

  PLUMB_INLINE Block operator()(const uint8_t* from) const {
    Block block;
    for (int i = 0; i < block_bytes; ++i) block.bytes[i] = entries_[from[i]];
    return block;
  }

 private:
  const uint8_t* entries_;
};

}  // namespace plumb::cpu::int8::PLUMB_ISA
