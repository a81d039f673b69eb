#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::cpu {

/// By value: the type in which its node computes it and leaves it.
///
/// Arithmetic on float16 and bfloat16 is done in float32, and a result passes to the next such node unrounded. Any node
/// that compares, counts or casts it reads it rounded, since there half a step may change the answer.
std::vector<DType> storage_types(const Graph& graph);

}  // namespace plumb::cpu
