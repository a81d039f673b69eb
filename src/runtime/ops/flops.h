#pragma once

#include "runtime/graph/graph.h"

namespace plumb {

/// The arithmetic of a node with static types, by the plain algorithm, with a multiply-add as two. Moving data is
/// free, and an elementwise function counts as one.
double count_flops(const Graph& graph, const Node& node);

}  // namespace plumb
