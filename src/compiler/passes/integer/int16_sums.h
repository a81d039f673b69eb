#pragma once

#include <algorithm>
#include <cstdlib>

#include "runtime/core/convert.h"
#include "runtime/core/shape.h"

namespace plumb {

/// Products with int16 inputs then take at most half of an int32, and leave the rest to the bias.
constexpr int64_t most_int16_weight_sum = int64_t{1} << 15;

/// Over the outputs of a layer, the largest sum of the magnitudes of its integer weights.
inline int64_t largest_magnitude_sum(const Tensor& weights, int64_t output_axis) {
  const int axis = normalize_axis(output_axis, weights.rank());
  const int64_t run = contiguous_strides(weights.shape())[axis];
  const Ints values = to_ints(weights);
  Ints sums(weights.dim(axis));
  for (int64_t i = 0; i < weights.size(); ++i) sums[i / run % weights.dim(axis)] += std::abs(values[i]);
  return std::ranges::max(sums);
}

}  // namespace plumb
