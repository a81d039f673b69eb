#pragma once

#include "ops/wide.h"

namespace plumb {

/// NaN's key, which is above that of infinity.
constexpr uint64_t nan_order_key = UINT64_MAX;

/// For each element, a key that compares as the element does, so one routine sorts every type. Both zeros have one
/// key, and so have all NaNs.
WideBuffer<uint64_t> order_keys(const Tensor& x);

}  // namespace plumb
