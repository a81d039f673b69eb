#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::cpu {

/// By value: the type in which its node computes it and leaves it.
///
/// Arithmetic on float16 and bfloat16 is done in float32, and a result passes to the next such node unrounded. Any node
/// that compares, counts or casts it reads it rounded, since there half a step may change the answer.
///
/// With `in_fp16`, the products that `needs_float32` allows are computed in fp16, and so is what follows them for as
/// long as it has such kernels.
std::vector<DType> storage_types(const Graph& graph, bool in_fp16);

/// Whether a node reads one of its inputs in float32 even when it computes in fp16.
bool reads_in_float32(const Node& node, ValueId input);

/// Whether a step of fp16 exists for a node.
bool takes_fp16(const Graph& graph, const Node& node);

}  // namespace plumb::cpu
