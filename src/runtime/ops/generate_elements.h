#pragma once

#include "runtime/ops/generate.h"

namespace plumb {

/// Writes `count` elements of the result, from element `first` on, to `out`, and allocates nothing.
void generate_elements(const Range& op, const Inputs& in, int64_t first, int64_t count, std::byte* out);

}  // namespace plumb
