#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

// AVX2 multiplies bytes fastest with an instruction that adds two products in 16 bits, and saturates. It is exact, and
// the CPU backend uses it, if no two int8 weights of a pair have one sign and sum to more than 128 in magnitude.
// Depthwise filters have no pairs.
namespace plumb {

constexpr int largest_pair_sum = 128;

/// The smallest scale at which the weights of one output channel round to [-127, 127] and keep every pair exact.
/// `weights` is [inputs, taps]; a matrix product has one tap. Inputs 2i and 2i + 1 of the same tap are a pair.
inline float smallest_pairwise_scale(std::span<const float> weights, int64_t taps) {
  const auto size = static_cast<int64_t>(weights.size());
  float scale = 0;
  for (int64_t i = 0; i < size; ++i) {
    const float partner = i / taps % 2 == 0 && i + taps < size ? weights[i + taps] : 0;
    // Rounding adds at most 1 to a pair's sum, so a sum below 128 stays within it.
    scale = std::max({scale, std::abs(weights[i]) / 127, std::abs(weights[i] + partner) / (largest_pair_sum - 0.01F)});
  }
  return scale;
}

}  // namespace plumb
