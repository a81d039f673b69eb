#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace plumb {

/// By value: whether fp16 could lose it, so that every backend computes and keeps it in float32 at any precision.
///
/// Halves reach from 6e-5 to 65504 with 11 bits, which suits what trained layers pass to one another. It does not suit
/// squares, long sums and indices, nor what a logarithm, a sine or a rounding magnifies.
std::vector<bool> needs_float32(const Graph& graph);

}  // namespace plumb
