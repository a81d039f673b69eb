#include "tools/verify/diagnosis/alternatives.h"

#include <algorithm>
#include <set>

#include "runtime/core/format.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/normalize.h"

namespace plumb {
namespace {

/// "Softmax" or "Sigmoid", which converters leave to the application. Otherwise empty.
std::string_view last_activation(const Op& op) {
  if (op.as<Softmax>() != nullptr) return Softmax::name;
  return op.as<Unary>() != nullptr && op.as<Unary>()->kind == UnaryKind::Sigmoid ? "Sigmoid" : "";
}

/// `value` without the activations of the `kinds` that only moves separate from it. Adds those that it met to `found`.
ValueId stripped(Truth& truth, ValueId value, const std::set<std::string_view>& kinds,
                 std::set<std::string_view>& found, int depth = 0) {
  constexpr int deepest_search = 8;
  if (truth.graph().producer(value) == nullptr || depth > deepest_search) return value;
  const Node node = *truth.graph().producer(value);
  if (const std::string_view kind = last_activation(node.op); kinds.contains(kind)) {
    found.insert(kind);
    return node.inputs[0];
  }
  if (node.outputs.size() != 1) return value;
  ValueIds inputs = node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.op.is_moved_operand(i)) inputs[i] = stripped(truth, inputs[i], kinds, found, depth + 1);
  }
  return inputs == node.inputs ? value : truth.add(node.op, inputs);
}

/// The result of the Relu or Clip that alone reads a value. A device computes the two as one, under either name.
ValueId after_clamp(const Graph& graph, ValueId value) {
  ValueId clamped = no_value;
  for (const Node& node : graph.nodes()) {
    if (std::ranges::find(node.inputs, value) == node.inputs.end()) continue;
    const auto* unary = node.op.as<Unary>();
    if (clamped != no_value || unary == nullptr || (unary->kind != UnaryKind::Relu && unary->kind != UnaryKind::Clip))
      return no_value;
    clamped = node.outputs[0];
  }
  return clamped;
}

}  // namespace

Cause swapped_with(const Dump& dump, const Target& other) {
  return {"order", format("'{}' holds the values of '{}' instead", dump.label, other.name),
          format("read it as '{}': look tensors up by name, since converters reorder them", other.name), "swap"};
}

std::vector<Alternative> alternatives_of(const Case& one, const std::vector<Target>& outputs, Truth& truth) {
  std::vector<Alternative> alternatives;
  if (!one.is_output) {
    const ValueId clamped = one.place == one.target.value ? after_clamp(truth.graph(), one.place) : no_value;
    if (clamped != no_value) alternatives.push_back({clamped});
    return alternatives;
  }
  for (const std::set<std::string_view>& kinds :
       {std::set<std::string_view>{"Softmax", "Sigmoid"}, {"Softmax"}, {"Sigmoid"}}) {
    std::set<std::string_view> found;
    const ValueId value = stripped(truth, one.target.value, kinds, found);
    if (found.empty()) break;
    const std::string names = found.size() > 1 ? "Softmax and Sigmoid" : std::string(*found.begin());
    alternatives.push_back(
        {value, Cause{"activation", format("it lacks the model's last {}, and holds what goes into that", names),
                      format("apply {} yourself: converters for NPUs often leave that to the application", names),
                      "stripped"}});
    if (found.size() == 1 && kinds.size() > 1) break;
  }
  for (const Target& other : outputs) {
    if (other.value != one.target.value) alternatives.push_back({other.value, swapped_with(*one.dump, other)});
  }
  return alternatives;
}

}  // namespace plumb
