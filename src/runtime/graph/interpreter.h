#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb {

/// Told of each node's results as soon as they exist.
using NodeCallback = std::function<void(const Node& node, std::span<const Tensor> outputs)>;

/// Runs one node's reference kernel. An error names the node.
std::vector<Tensor> evaluate_node(const Node& node, std::span<const Tensor> inputs, Draw draw = {});

/// Runs a graph node by node on the reference kernels, with no plan. This defines what a graph means.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs, const NodeCallback& after_node = {},
                              Draw draw = {});

}  // namespace plumb
