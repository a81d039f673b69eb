#pragma once

#include "runtime/graph/graph.h"

namespace plumb {

/// For a node of `graph` whose shape rule has failed on `inputs` of `bound`. If the compiler has changed the node's
/// layout, throws the error again with the source model's order of axes.
void rethrow_in_source_layout(const Graph& graph, const Node& node, const Graph& bound, const ValueIds& inputs);

}  // namespace plumb
