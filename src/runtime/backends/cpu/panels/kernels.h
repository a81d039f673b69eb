#pragma once

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/core/weight_format.h"

// Products of floats with weights in any `WeightFormat`, which are read as they lie.

namespace plumb::cpu::panels {

struct Weights {
  const uint8_t* data = nullptr;
  int64_t stride = 0;  ///< From one panel to the next, in bytes.
  int64_t depth = 0;
  WeightFormat format;
};

/// A block of one row of a `BlockMatMul`.
struct RoundedRun {
  static constexpr int length = 32;
  int8_t values[length];
  float scale;
  /// What the usual zero point takes from a sum of products with the codes as this instruction set holds them.
  int32_t correction;
  int32_t sum;  ///< Of the values.
};

constexpr int64_t few_rows = 4;
constexpr int64_t most_rounded_rows = 128;

/// Products whose inputs are bfloat16, as their weights are. Sizes are in floats, for a depth rounded up to 4.
struct BFloatKernels {
  /// Rounds the rows, of which each pair then takes the depth. `extent` is that of the input.
  void (*pair_rows)(ConstRows in, Extent extent, float* paired) noexcept;
  /// out = in @ weights, with half a panel of scratch.
  void (*multiply)(const float* paired, const Weights& weights, Rows out, Extent extent, float* scratch) noexcept;
};

struct Kernels {
  /// Writes `count` panels of floats, each of the depth rounded up to 8.
  void (*expand)(const Weights& weights, int64_t count, float* out) noexcept;
  /// out = in @ weights, for up to `few_rows`. The depth of integer weights must be a multiple of 8.
  void (*multiply_few)(ConstRows in, const Weights& weights, Rows out, Extent extent) noexcept;
  /// Writes [run][row], for weights of this `element`. `extent` is that of the input.
  void (*round)(ConstRows in, Extent extent, WeightElement element, RoundedRun* out) noexcept;
  /// out = in @ weights, for up to `most_rounded_rows`. The blocks must be whole runs.
  void (*multiply_rounded)(const RoundedRun* in, const Weights& weights, Rows out, Extent extent) noexcept;
  const BFloatKernels* bfloat;  ///< Null without such instructions.
};

}  // namespace plumb::cpu::panels
