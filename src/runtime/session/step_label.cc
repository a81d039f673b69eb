#include "runtime/session/step_label.h"

#include <algorithm>

#include "runtime/ops/movement.h"

namespace plumb {
namespace {

/// The node with the largest weights; without weights, the first that the source has.
const Node* main_node(const Graph& graph, const std::vector<NodeId>& nodes) {
  const Node* main = nullptr;
  int64_t heaviest = -2;
  for (const NodeId id : nodes) {
    const Node& node = graph.node(id);
    int64_t weight = node.origin.empty() ? -1 : 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Constant* constant = graph.constant(node.inputs[i]);
      if (constant != nullptr && !node.op.is_shape_operand(i)) weight = std::max(weight, constant->storage().size());
    }
    if (weight > heaviest) {
      main = &node;
      heaviest = weight;
    }
  }
  return main;
}

std::string source_op(const Node& node) {
  for (const SourceNode& source : node.origin) {
    if (source.op.find(node.op.name()) != std::string::npos) return source.op;
  }
  return node.origin.empty() ? std::string(node.op.name()) : node.origin.front().op;
}

}  // namespace

StepLabel label_step(const StepView& step) {
  const Graph& graph = step.graph();
  const StepInfo& info = step.info();
  StepLabel label = {std::string(step.backend()), info.kernel};
  if (const Node* main = main_node(graph, info.nodes)) label.op = source_op(*main);
  for (const NodeId id : info.nodes) {
    for (const SourceNode& source : graph.node(id).origin) {
      const bool listed = std::find(label.nodes.begin(), label.nodes.end(), source.name) != label.nodes.end();
      if (!listed && !source.name.empty()) label.nodes.push_back(source.name);
    }
  }
  if (info.outputs.empty()) return label;

  const Value& output = graph.value(info.outputs.front());
  if (output.type.is_static()) label.shape = output.type.shape.value_or(Shape());
  if (output.sources.empty()) return label;
  const SourceTensor& source = output.sources.front();
  label.tensor = source.name;
  if (source.permutation.size() == label.shape.size()) label.shape = permute(label.shape, source.permutation);
  return label;
}

Tensor to_source_layout(const Tensor& tensor, const SourceTensor& source) {
  return source.permutation.empty() ? tensor : Op(Transpose{source.permutation}).evaluate({&tensor, 1}).front();
}

}  // namespace plumb
