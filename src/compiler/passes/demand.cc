#include "compiler/passes/demand.h"

#include <algorithm>

#include "compiler/passes/subgraphs.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/exactness.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/selection.h"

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
  if (op.as<ArgReduce>() != nullptr || op.as<TopK>() != nullptr || op.as<NonZero>() != nullptr ||
      op.as<Unique>() != nullptr) {
    return true;
  }
  const auto* cast = op.as<Cast>();
  return cast != nullptr && (cast->keep_bits || !is_float(cast->to));
}

bool has_weights(const Op& op) {
  return op.as<Conv>() != nullptr || op.as<ConvTranspose>() != nullptr || op.as<MatMul>() != nullptr ||
         op.as<BlockMatMul>() != nullptr || op.as<Recurrent>() != nullptr;
}

bool rearranges(const Op& op) { return only_reshapes(op) || op.as<Transpose>() != nullptr || op.as<Cast>() != nullptr; }

/// The order of a layer's sums is free, so they are exact only if no sum rounds. With trained weights, all do.
bool rounds_its_sums(const Graph& graph, const Node& node) {
  if (!has_weights(node.op)) return false;
  if (node.op.as<Recurrent>() != nullptr) return true;
  const Value& weights = graph.value(node.inputs[1]);
  if (!weights.constant) {
    const Node* source = graph.producer(node.inputs[1]);
    if (source != nullptr && rearranges(source->op)) source = graph.producer(source->inputs[0]);
    return source != nullptr && source->op.as<Dequantize>() != nullptr;
  }
  if (weights.constant->type().dtype != DType::Float32) return is_float(weights.constant->type().dtype);
  if (weights.constant->format() != nullptr) return true;
  const std::span<const float> values = weights.constant->storage().values<float>();
  return !std::all_of(values.begin(), values.end(), is_short_fraction);
}

}  // namespace

std::vector<Demand> find_demands(const Graph& graph, bool is_subgraph) {
  std::vector<Demand> demands(graph.value_count());
  for (const ValueId output : graph.outputs()) demands[output].exact = is_subgraph;
  std::vector<bool> rounds(graph.node_count());
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    rounds[id] = rounds_its_sums(graph, node);
    const auto is_rounded = [&](ValueId input) { return input != no_value && demands[input].rounded; };
    const bool rounded = rounds[id] || (!is_discontinuous(node.op) && node.op.as<ShapeOf>() == nullptr &&
                                        std::any_of(node.inputs.begin(), node.inputs.end(), is_rounded));
    for (const ValueId output : node.outputs) demands[output].rounded = rounded;
  }
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    Demand after;
    for (const ValueId output : node.outputs) {
      after.exact = after.exact || demands[output].exact;
      after.weights = after.weights || demands[output].weights;
    }
    const bool layer = has_weights(node.op);
    const bool exact = is_discontinuous(node.op) || has_subgraphs(node.op) ||
                       (after.exact && !rounds[id] && node.op.as<ShapeOf>() == nullptr);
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
