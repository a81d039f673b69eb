#include "tools/verify/truth.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/movement.h"

namespace plumb {
namespace {

Tensor transposed(const Tensor& tensor, const Ints& permutation) { return to_source_layout(tensor, {"", permutation}); }

}  // namespace

Truth::Truth(const Graph& graph, std::span<const Tensor> inputs) {
  for (const Tensor& input : inputs) tensors_[flat_.add_input(Type::of(input))] = input;
  for (const ValueId output : run_graph(graph, ValueIds(flat_.inputs()))) flat_.add_output(output);
  demands_ = passes::find_demands(flat_, false);
}

bool Truth::must_stay_exact(ValueId value) const {
  return value != no_value && value < std::ssize(demands_) && demands_[value].must_stay_exact();
}

ValueIds Truth::run_graph(const Graph& graph, const ValueIds& inputs) {
  ValueIds flat_ids(graph.value_count(), no_value);
  const auto define = [&](const ValueIds& values, const ValueIds& results) {
    for (size_t i = 0; i < values.size(); ++i) {
      flat_ids[values[i]] = results[i];
      name(results[i], graph.value(values[i]).sources);
    }
  };
  const auto look_up = [&](ValueIds values) {
    for (ValueId& value : values) {
      if (value == no_value) continue;
      if (flat_ids[value] == no_value) flat_ids[value] = flat_.add_constant(graph.value(value).constant);
      value = flat_ids[value];
    }
    return values;
  };
  define(graph.inputs(), inputs);
  for (const Node& node : graph.nodes()) define(node.outputs, run_node(node, look_up(node.inputs)));
  return look_up(graph.outputs());
}

ValueIds Truth::run_node(const Node& node, const ValueIds& inputs) {
  if (const auto* choice = node.op.as<If>()) {
    const std::vector<double> condition = to_doubles(tensor(inputs[0]));
    require(condition.size() == 1, "{}: the condition must be one element", describe_node(node.op, node.origin));
    return run_graph(condition[0] != 0 ? *choice->then_branch : *choice->else_branch,
                     {inputs.begin() + 1, inputs.end()});
  }
  std::vector<Tensor> arguments;
  for (const ValueId input : inputs) arguments.push_back(input == no_value ? Tensor() : tensor(input));
  const std::vector<Tensor> results = evaluate_node(node, arguments);
  Types types;
  for (const Tensor& result : results) types.push_back(Type::of(result));
  ValueIds outputs = flat_.add_typed_node(node.op, inputs, std::move(types), node.origin);
  for (size_t i = 0; i < outputs.size(); ++i) tensors_[outputs[i]] = results[i];
  return outputs;
}

void Truth::name(ValueId value, const std::vector<SourceTensor>& sources) {
  for (const SourceTensor& source : sources) {
    if (flat_.constant(value) == nullptr) flat_.add_source(value, source);
    const auto [entry, is_new] = names_.try_emplace(source.name, Named{value, source.permutation});
    Named& named = entry->second;
    if (is_new || named.value == value || named.value == no_value) continue;
    // An optimised graph holds one tensor in several layouts. Sibling branches may reuse a name for different tensors.
    const Tensor earlier = transposed(tensor(named.value), named.permutation);
    if (compare(to_source_layout(tensor(value), source), earlier).error != 0) named.value = no_value;
  }
}

ValueId Truth::find(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? no_value : found->second.value;
}

ValueId Truth::find_in_source_layout(const std::string& name) {
  const Named& named = names_.at(name);
  if (named.permutation.empty()) return named.value;
  const ValueId value = flat_.add_node(Transpose{named.permutation}, {named.value}).front();
  tensors_[value] = source_tensor(name);
  return value;
}

Truth Truth::with_tensors(Observed tensors) const {
  Truth other = *this;
  other.tensors_ = std::move(tensors);
  return other;
}

Tensor Truth::source_tensor(const std::string& name) const {
  const Named& named = names_.at(name);
  return transposed(tensor(named.value), named.permutation);
}

std::vector<std::string> Truth::names() const {
  std::set<std::pair<ValueId, std::string>> ordered;
  for (const auto& [name, named] : names_) {
    if (named.value != no_value) ordered.emplace(named.value, name);
  }
  std::vector<std::string> names;
  names.reserve(ordered.size());
  for (const auto& [value, name] : ordered) names.push_back(name);
  return names;
}

std::string Truth::name_of(ValueId value) const {
  while (value != no_value && flat_.value(value).sources.empty())
    value = flat_.producer(value) != nullptr ? flat_.producer(value)->input(0) : no_value;
  return value == no_value ? "" : flat_.value(value).sources.front().name;
}

Tensor Truth::tensor(ValueId value) const {
  const Constant* constant = flat_.constant(value);
  return constant != nullptr ? constant->tensor() : tensors_.at(value);
}

Tensor Truth::from_source_layout(const Tensor& tensor, const std::string& name) const {
  const Ints& permutation = names_.at(name).permutation;
  return std::ssize(permutation) == tensor.rank() ? transposed(tensor, inverse_permutation(permutation)) : tensor;
}

Replay Truth::replay(const ValueIds& values, const Observed& observed) const {
  Replay replay = {flat_};
  std::copy_if(values.begin(), values.end(), std::back_inserter(replay.exact),
               [&](ValueId value) { return must_stay_exact(value); });
  std::unordered_set<NodeId> needed;
  for (ValueIds pending = values; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    if (next == no_value || flat_.constant(next) != nullptr) continue;
    const Node* producer = flat_.producer(next);
    if (const auto seen = observed.find(next); seen != observed.end()) {
      replay.given.insert(*seen);
    } else if (producer == nullptr) {
      replay.given.emplace(next, tensors_.at(next));
    } else if (needed.insert(flat_.value(next).producer).second) {
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
    }
  }
  replay.nodes.assign(needed.begin(), needed.end());
  std::sort(replay.nodes.begin(), replay.nodes.end());
  return replay;
}

}  // namespace plumb
