#include "compiler/decoders/probe.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/reshape.h"

namespace plumb::decoders {
namespace {

/// Some exports compute a square of all positions, and then take its last rows.
constexpr int64_t most_computed_elements = int64_t{1} << 22;

}  // namespace

std::vector<bool> dependents_of(const Graph& graph, const ValueIds& sources) {
  std::vector<bool> depends(graph.value_count());
  for (const ValueId source : sources) depends[source] = true;
  for (const Node& node : graph.nodes()) {
    const bool reads =
        std::ranges::any_of(node.inputs, [&](ValueId input) { return input != no_value && depends[input]; });
    for (const ValueId output : node.outputs) depends[output] = reads && node.op.as<ShapeOf>() == nullptr;
  }
  return depends;
}

Probe::Probe(const Graph& step, const std::vector<bool>& is_data, Place place)
    : graph_(step), is_data_(is_data), place_(place), types_(step.value_count()), values_(step.value_count()) {
  for (ValueId value = 0; value < step.value_count(); ++value) {
    if (step.producer(value) == nullptr) types_[value] = step.type(value);
  }
  for (size_t i = 0; i < step.inputs().size(); ++i) {
    const int64_t free = i == Decoder::Tokens    ? place.count
                         : i == Decoder::Context ? place.context_length
                                                 : place.position;
    std::ranges::replace(types_[step.inputs()[i]].shape.value(), unknown_dim, free);
  }
  values_[step.inputs()[Decoder::Position]] = Tensor::scalar(place.position);
  for (const Node& node : step.nodes()) {
    try {
      infer(node);
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  }
}

void Probe::infer(const Node& node) {
  std::vector<Operands::Operand> operands(node.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const ValueId input = node.inputs[i];
    if (input != no_value) operands[i] = {&types_[input], node.op.is_shape_operand(i) ? &value(input) : nullptr};
  }
  if (const auto* assertion = node.op.as<Assert>()) assertion->check(*operands[0].value);
  const Types types = node.op.infer(Operands(operands));
  for (size_t i = 0; i < types.size(); ++i) {
    const ValueId output = node.outputs.at(i);
    // A plan is cut at each of these, and a cache does not reach past a cut.
    if (!types[i].is_static() || node.op.as<Loop>() != nullptr || node.op.as<If>() != nullptr ||
        node.op.as<Random>() != nullptr)
      fail(ErrorCode::Unsupported, "it cannot be planned once for all positions");
    if (!is_data_[output] && place_.count == 1 && element_count(*types[i].shape) > most_computed_elements &&
        !graph_.type(output).is_static()) {
      fail(ErrorCode::LimitExceeded, "its result grows to {}", types[i]);
    }
    types_[output] = types[i];
  }
  if (const auto* shape = node.op.as<ShapeOf>()) {
    const Ints extents = shape->select(*types_[node.inputs[0]].shape);
    values_[node.outputs[0]] = Tensor::from<int64_t>({std::ssize(extents)}, extents);
  }
}

const Tensor& Probe::value(ValueId value) {
  if (is_data_[value]) fail(ErrorCode::Unsupported, "a shape, a mask or a position depends on the data");
  const auto is_missing = [&](ValueId input) { return input != no_value && !values_[input]; };
  for (ValueIds pending{value}; !pending.empty();) {
    const ValueId wanted = pending.back();
    const Node* node = graph_.producer(wanted);
    if (values_[wanted]) {
      pending.pop_back();
    } else if (node == nullptr) {
      values_[wanted] = graph_.constant(wanted)->tensor();
    } else if (const auto missing = std::ranges::find_if(node->inputs, is_missing); missing != node->inputs.end()) {
      pending.push_back(*missing);
    } else {
      std::vector<Tensor> inputs;
      for (const ValueId input : node->inputs) inputs.push_back(input == no_value ? Tensor() : values_[input]);
      std::vector<Tensor> outputs = evaluate_node(*node, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) values_[node->outputs[i]] = std::move(outputs[i]);
    }
  }
  return values_[value];
}

}  // namespace plumb::decoders
