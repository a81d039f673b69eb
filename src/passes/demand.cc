#include "passes/demand.h"

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/recurrent.h"
#include "ops/reshape.h"
#include "passes/subgraphs.h"

namespace plumb::passes {
namespace {

bool is_discontinuous(const Op& op) {
  if (const auto* unary = op.as<Unary>()) {
    return unary->kind == UnaryKind::Floor || unary->kind == UnaryKind::Ceil || unary->kind == UnaryKind::Round ||
           unary->kind == UnaryKind::Sign;
  }
  if (const auto* binary = op.as<Binary>()) {
    return binary->kind == BinaryKind::Mod || binary->kind == BinaryKind::FMod || binary->kind >= BinaryKind::Equal;
  }
  const auto* cast = op.as<Cast>();
  return cast != nullptr && (cast->keep_bits || !is_float(cast->to));
}

bool has_weights(const Op& op) {
  return op.as<Conv>() != nullptr || op.as<ConvTranspose>() != nullptr || op.as<MatMul>() != nullptr ||
         op.as<Recurrent>() != nullptr;
}

bool rearranges(const Op& op) { return only_reshapes(op) || op.as<Transpose>() != nullptr || op.as<Cast>() != nullptr; }

}  // namespace

std::vector<Demand> find_demands(const Graph& graph, bool is_subgraph) {
  std::vector<Demand> demands(graph.value_count());
  for (const ValueId output : graph.outputs()) demands[output].exact = is_subgraph;
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    Demand after;
    for (const ValueId output : node.outputs) {
      after.exact = after.exact || demands[output].exact;
      after.weights = after.weights || demands[output].weights;
    }
    // The order of a layer's sums is free, so nothing that passes through one is exact.
    const bool layer = has_weights(node.op);
    const bool exact = is_discontinuous(node.op) || has_subgraphs(node.op) ||
                       (after.exact && !layer && node.op.as<ShapeOf>() == nullptr);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == no_value) continue;
      Demand& demand = demands[node.inputs[i]];
      demand.exact = demand.exact || exact || node.op.is_shape_operand(i);
      demand.weights = demand.weights || (i > 0 ? layer : after.weights && rearranges(node.op));
    }
  }
  return demands;
}

}  // namespace plumb::passes
