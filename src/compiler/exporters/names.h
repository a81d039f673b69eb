#pragma once

#include <string>

#include "runtime/graph/graph.h"

namespace plumb {

/// The source tensor that `value` is, in the same layout. Empty if there is none.
std::string source_name(const Graph& graph, ValueId value);

/// What exported files call the weights of a convolution or matrix product: their source name, or one after the layer
/// if a pass has changed them. Empty for any other node.
std::string weights_name(const Graph& graph, const Node& node);

}  // namespace plumb
