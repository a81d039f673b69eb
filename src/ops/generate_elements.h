#pragma once

#include "ops/generate.h"

// Each writes `count` elements of an operator's result, from element `first` on, to `out`, and allocates nothing.
namespace plumb {

void generate_elements(const Range& op, const Inputs& in, int64_t first, int64_t count, std::byte* out);
void generate_elements(const Random& op, const Inputs& in, int64_t first, int64_t count, std::byte* out);

}  // namespace plumb
