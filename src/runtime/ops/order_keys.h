#pragma once

#include <bit>

#include "runtime/ops/compute_types.h"

namespace plumb {

/// NaN's key, which is above that of infinity.
constexpr uint64_t nan_order_key = UINT64_MAX;

/// A key that compares as the value does, so one routine sorts every type. Both zeros have one key, and so have all
/// NaNs.
inline uint64_t order_key(uint64_t value) { return value; }
inline uint64_t order_key(int64_t value) { return static_cast<uint64_t>(value) ^ (uint64_t{1} << 63); }
inline uint64_t order_key(double value) {
  // Adding zero turns -0 into 0. A negative value has all its bits flipped, and another only the sign.
  const auto bits = std::bit_cast<int64_t>(value + 0.0);
  return std::isnan(value) ? nan_order_key : order_key(bits ^ ((bits >> 63) & INT64_MAX));
}

/// The key of each element.
ComputeBuffer<uint64_t> order_keys(const Tensor& x);

}  // namespace plumb
