#include "compiler/quantize/placement.h"

#include <algorithm>
#include <numeric>

#include "compiler/quantize/layer.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/resize.h"

namespace plumb::quantize {
namespace {

template <class Enum>
bool is_one_of(Enum value, std::initializer_list<Enum> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

/// Whether every element of the results is an element of the data, or zero.
bool only_moves(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  if (const auto* pool = op.as<Pool>()) return pool->kind == PoolKind::Max && !pool->with_indices;
  if (const auto* resize = op.as<Resize>()) return resize->mode == ResizeMode::Nearest && resize->extrapolation == 0;
  if (op.as<Pad>() != nullptr) return node.input(2) == no_value || constant_scalar(graph, node.input(2)) == 0.0;
  return op.is_moved_operand(0);
}

bool has_integer_arithmetic(const Op& op) {
  if (const auto* unary = op.as<Unary>()) {
    using K = UnaryKind;
    return is_one_of(unary->kind, {K::Relu, K::Clip, K::LeakyRelu, K::Elu, K::HardSigmoid, K::HardSwish, K::Silu,
                                   K::Gelu, K::GeluTanh, K::Sigmoid, K::Tanh, K::Softplus});
  }
  if (const auto* binary = op.as<Binary>()) {
    return is_one_of(binary->kind, {BinaryKind::Add, BinaryKind::Sub, BinaryKind::Mul});
  }
  if (const auto* reduce = op.as<Reduce>()) return reduce->kind == ReduceKind::Mean;
  return op.as<Pool>() != nullptr && op.as<Pool>()->kind == PoolKind::Average;
}

bool is_clamp(const Op& op) {
  return op.as<Unary>() != nullptr && is_one_of(op.as<Unary>()->kind, {UnaryKind::Relu, UnaryKind::Clip});
}

std::span<const ValueId> data_inputs(const Node& node) { return std::span(node.inputs).first(data_input_count(node)); }

bool any_marked(std::span<const ValueId> values, const std::vector<bool>& marks) {
  return std::any_of(values.begin(), values.end(), [&](ValueId value) { return marks[value]; });
}

void mark(std::span<const ValueId> values, std::vector<bool>& marks) {
  for (const ValueId value : values) marks[value] = true;
}

bool could_be_integer(const Graph& graph, const Node& node) {
  if (!only_moves(graph, node) && !has_integer_arithmetic(node.op)) return false;
  const std::span<const ValueId> inputs = data_inputs(node);
  return std::all_of(inputs.begin(), inputs.end(), [&](ValueId input) {
    return graph.constant(input) == nullptr && graph.type(input).dtype == DType::Float32;
  });
}

/// The nodes that int8 data reaches. What a float layer computes stays in float up to the next int8 layer.
std::vector<bool> reached_nodes(const Graph& graph, const Choice& choice) {
  std::vector<bool> reached(graph.node_count());
  const std::vector<bool> unseen = unseen_values(graph, choice.unvarying_inputs);
  std::vector<bool> in_int8(graph.value_count());
  std::vector<bool> in_float(graph.value_count());
  for (const NodeId id : choice.int8_layers) reached[id] = true;
  if (choice.floats_between) return reached;
  for (const ValueId edge : choice.int8_edges) in_int8[edge] = graph.producer(edge) == nullptr;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (is_layer(node.op)) {
      mark(node.outputs, reached[id] ? in_int8 : in_float);
    } else if (could_be_integer(graph, node)) {
      if (any_marked(data_inputs(node), in_float) || any_marked(data_inputs(node), unseen) ||
          is_named(graph, node, choice.keep_float)) {
        mark(node.outputs, in_float);
      } else if (any_marked(data_inputs(node), in_int8)) {
        reached[id] = true;
        mark(node.outputs, in_int8);
      }
    }
  }
  return reached;
}

ValueIds scale_owners(const Graph& graph, const std::vector<bool>& integer_nodes) {
  ValueIds owners(graph.value_count());
  std::iota(owners.begin(), owners.end(), 0);
  const auto root = [&](ValueId value) {
    while (owners[value] != value) value = owners[value] = owners[owners[value]];
    return value;
  };
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (!integer_nodes[id] || !only_moves(graph, node)) continue;
    for (const std::span<const ValueId> values : {data_inputs(node), std::span(node.outputs)}) {
      for (const ValueId value : values) owners[root(value)] = root(node.inputs[0]);
    }
  }
  for (ValueId value = 0; value < graph.value_count(); ++value) owners[value] = root(value);
  return owners;
}

}  // namespace

std::vector<bool> unseen_values(const Graph& graph, const ValueIds& unvarying_inputs) {
  std::vector<bool> unseen(graph.value_count());
  std::vector<bool> varies(graph.value_count());
  mark(graph.inputs(), varies);
  for (const ValueId input : unvarying_inputs) {
    varies[input] = false;
    unseen[input] = graph.type(input).dtype == DType::Float32;
  }
  for (const Node& node : graph.nodes()) {
    const auto reads = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(node.inputs, [&](ValueId input) { return input != no_value && marks[input]; });
    };
    // A layer or a bounded function that also has varying inputs gives results that the samples do show.
    const bool passes_on = node.op.moves_only() || node.op.as<Binary>() != nullptr;
    if (reads(varies)) mark(node.outputs, varies);
    if (reads(unseen) && (passes_on || !reads(varies))) mark(node.outputs, unseen);
  }
  return unseen;
}

size_t data_input_count(const Node& node) {
  return node.op.is_moved_operand(1) || node.op.as<Binary>() != nullptr ? node.inputs.size() : 1;
}

Int8Placement place(const Graph& graph, const Choice& choice) {
  Int8Placement placement{reached_nodes(graph, choice), std::vector<bool>(graph.value_count()),
                          std::vector<bool>(graph.value_count())};
  mark(choice.int8_edges, placement.quantized);
  mark(choice.int8_edges, placement.only_int8);
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    if (!placement.integer_nodes[id]) continue;
    const bool wanted = any_marked(node.outputs, placement.quantized);
    placement.integer_nodes[id] = wanted || is_layer(node.op);
    if (placement.integer_nodes[id]) mark(data_inputs(node), placement.quantized);
    if (!wanted) continue;
    mark(node.outputs, placement.quantized);
    mark(node.outputs, placement.only_int8);
  }
  // A clamp is part of the rounding of the node before it.
  const std::vector<int> uses = count_uses(graph);
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (!placement.integer_nodes[id] || !is_clamp(node.op) || uses[node.inputs[0]] != 1) continue;
    const Node* before = graph.producer(node.inputs[0]);
    if (before != nullptr && (is_layer(before->op) || before->op.as<Binary>() != nullptr)) {
      placement.quantized[node.inputs[0]] = false;
      placement.only_int8[node.inputs[0]] = false;
    }
  }
  placement.scale_owner = scale_owners(graph, placement.integer_nodes);
  return placement;
}

}  // namespace plumb::quantize
