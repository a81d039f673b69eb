#pragma once

#include <cstdint>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

/// What a person wants to know of a tensor at a glance.
struct TensorSummary {
  /// Of the finite values; NaN if there are none.
  double lowest = 0;
  double highest = 0;
  double mean = 0;
  int64_t nans = 0;
  int64_t infinities = 0;
  /// The row-major positions of the largest values, largest first. Of equal values the earlier comes first.
  std::vector<int64_t> top;
};

TensorSummary summarize(const Tensor& tensor, int64_t top_count);

/// The index along each axis of a row-major position.
std::vector<int64_t> unravel(int64_t position, const Shape& shape);

}  // namespace plumb
