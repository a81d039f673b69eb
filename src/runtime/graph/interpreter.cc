#include "runtime/graph/interpreter.h"

#include "runtime/core/check.h"

namespace plumb {

std::vector<Tensor> evaluate_node(const Node& node, std::span<const Tensor> inputs, Draw draw) {
  try {
    return node.op.evaluate(inputs, draw);
  } catch (const Error& error) {
    rethrow_in(describe_node(node.op, node.origin), error);
  }
}

std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs, const NodeCallback& after_node,
                              Draw draw) {
  require(inputs.size() == graph.inputs().size(), "the graph takes {} inputs, but got {}", graph.inputs().size(),
          inputs.size());
  std::vector<Tensor> tensors(graph.value_count());
  for (size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs()[i]] = inputs[i];

  std::vector<int> remaining_uses = count_uses(graph);
  const auto take = [&](const ValueIds& ids) {
    std::vector<Tensor> taken(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == no_value) continue;
      taken[i] = graph.constant(ids[i]) != nullptr ? graph.constant(ids[i])->tensor() : tensors[ids[i]];
      if (--remaining_uses[ids[i]] == 0) tensors[ids[i]] = {};
    }
    return taken;
  };

  for (const Node& node : graph.nodes()) {
    std::vector<Tensor> outputs = evaluate_node(node, take(node.inputs), draw);
    if (after_node) after_node(node, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) tensors[node.outputs[i]] = std::move(outputs[i]);
  }
  return take(graph.outputs());
}

}  // namespace plumb
