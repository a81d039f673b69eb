#pragma once

#include <cstdint>

namespace plumb::cpu {

/// What one instruction set's kernels take, in cycles of one core whose caches hold their data. Steps choose their
/// method and their number of threads by these. `bench_costs` measures each, and prints a table for costs.cc.
struct Costs {
  // For one vector of float32.
  double multiply_add;    ///< In a tile of a product.
  double winograd_input;  ///< For each point, as are the next two.
  double winograd_output;
  double winograd_filter;  ///< Where it is transformed on every run.

  // For one element of float32.
  double copy;
  double arithmetic;  ///< An Add or a Clip.
  double function;    ///< A Sigmoid or the like.
  double window_tap;  ///< Of a depthwise convolution or a pooling.
  double reduction;
  double softmax;
  double norm;

  // For one quantised element.
  double int8_multiply_add;
  double int16_multiply_add;
  double int16_winograd_input;  ///< For a whole tile, as is the next.
  double int16_winograd_output;
  double int8_window_tap;
  double int8_arithmetic;
  double int8_copy;
};

extern const Costs scalar_costs, avx2_costs, avx512_vnni_costs, neon_costs, neon_dot_costs;

// How much of each cache a step plans to fill. They are half of the smallest caches in current application cores
// (32 KiB and 512 KiB), and speed changes little within a factor of two of them.
constexpr int64_t l1_bytes = 16 << 10;
constexpr int64_t l2_bytes = 256 << 10;
constexpr int64_t l1_floats = l1_bytes / 4;
constexpr int64_t l2_floats = l2_bytes / 4;

}  // namespace plumb::cpu
