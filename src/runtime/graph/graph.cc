#include "runtime/graph/graph.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb {

ValueId Graph::add_value(Value value) {
  if (value.type.rank() > limits::rank) {
    fail(ErrorCode::LimitExceeded, "a tensor of rank {} is past the limit of {}", value.type.rank(), limits::rank);
  }
  values_.push_back(std::move(value));
  return value_count() - 1;
}

void Graph::check_id(ValueId id) const { require(0 <= id && id < value_count(), "value {} is not defined", id); }

ValueId Graph::add_input(Type type) { return inputs_.emplace_back(add_value({std::move(type), nullptr, no_node, {}})); }

ValueId Graph::add_constant(ConstantPtr constant) {
  Type type = constant->type();
  return add_value({std::move(type), std::move(constant), no_node, {}});
}

ValueId Graph::add_constant(Tensor tensor) { return add_constant(std::make_shared<Constant>(std::move(tensor))); }

Types Graph::infer(const Op& op, const ValueIds& inputs) const {
  std::vector<Operands::Operand> operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == no_value) continue;
    check_id(inputs[i]);
    const Value& input = values_[inputs[i]];
    operands[i] = {&input.type, input.constant ? input.constant->plain() : nullptr};
  }
  return op.infer(Operands(operands));
}

ValueIds Graph::add_node(Op op, ValueIds inputs, Origin origin) {
  Types types;
  try {
    types = infer(op, inputs);
  } catch (const Error& error) {
    rethrow_in(describe_node(op, origin), error);
  }
  return add_typed_node(std::move(op), std::move(inputs), std::move(types), std::move(origin));
}

ValueIds Graph::add_typed_node(Op op, ValueIds inputs, Types output_types, Origin origin) {
  if (node_count() >= limits::nodes) {
    fail(ErrorCode::LimitExceeded, "the graph is past the limit of {} nodes", limits::nodes);
  }
  while (!inputs.empty() && inputs.back() == no_value) inputs.pop_back();
  ValueIds outputs;
  for (Type& type : output_types) outputs.push_back(add_value({std::move(type), nullptr, node_count(), {}}));
  nodes_.push_back({std::move(op), std::move(inputs), outputs, std::move(origin)});
  return outputs;
}

void Graph::add_output(ValueId value) {
  check_id(value);
  outputs_.push_back(value);
}

void Graph::add_source(ValueId value, SourceTensor source) {
  check_id(value);
  std::vector<SourceTensor>& sources = values_[value].sources;
  // Bounded, or a long chain of aliases would take quadratic time.
  constexpr size_t most_names = 64;
  if (sources.size() < most_names && std::find(sources.begin(), sources.end(), source) == sources.end()) {
    sources.push_back(std::move(source));
  }
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.value_count());
  for (const Node& node : graph.nodes()) {
    for (const ValueId input : node.inputs) {
      if (input != no_value) ++uses[input];
    }
  }
  for (const ValueId output : graph.outputs()) ++uses[output];
  return uses;
}

std::string describe_node(const Op& op, const Origin& origin) {
  if (origin.empty()) return format("a {} node", op.name());
  return format("node '{}' ({})", origin.front().name, origin.front().op);
}

std::string to_string(const Graph& graph) {
  const auto list = [&](const ValueIds& ids, bool typed) {
    std::string text;
    for (const ValueId id : ids) {
      text += text.empty() ? "" : ", ";
      if (id == no_value) {
        text += "_";
      } else if (graph.constant(id) != nullptr) {
        text += to_string(graph.type(id));
      } else {
        text += typed ? format("%{}: {}", id, graph.type(id)) : format("%{}", id);
      }
    }
    return text;
  };
  std::string text = format("inputs {}\n", list(graph.inputs(), true));
  for (const Node& node : graph.nodes()) {
    text += format("{} = {} of {}\n", list(node.outputs, true), node.op, list(node.inputs, false));
  }
  return text + format("outputs {}\n", list(graph.outputs(), false));
}

}  // namespace plumb
