#pragma once

#include <algorithm>
#include <limits>

#include "tools/verify/bounds/bounds.h"

// Each rule gets inputs whose bounds are known, and fills in those of `result` if it knows the operator.
namespace plumb::bounds {

constexpr float unbounded = std::numeric_limits<float>::infinity();

inline bool is_all_zero(const Tensor& floats) {
  const std::span<const float> values = floats.values<float>();
  return std::all_of(values.begin(), values.end(), [](float value) { return value == 0; });
}

/// Unary, Binary and Cast.
void bound_elementwise(const Op& op, std::span<const Bounded> inputs, Bounded& result);
/// Layers, sums and averages.
void bound_sums(const Op& op, std::span<const Bounded> inputs, Bounded& result);

}  // namespace plumb::bounds
