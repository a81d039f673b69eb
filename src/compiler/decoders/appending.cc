#include "compiler/decoders/appending.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/decoders/interface.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/graph/interpreter.h"

namespace plumb::decoders {
namespace {

void expect(bool holds) {
  if (!holds)
    fail(ErrorCode::Unsupported,
         "its keys and values are not the past with the new steps after it, as [batch, heads, steps, size]");
}

/// Gives each element of the first `length` positions a number of its own, and those of a fixed cache's others -1.
struct Numbering {
  int64_t heads;
  int64_t length;
  int64_t size;

  float at(int64_t head, int64_t position, int64_t i) const {
    return position < length ? static_cast<float>((head * length + position) * size + i + 1) : -1;
  }

  Tensor steps(int64_t first, int64_t count, int64_t valid) const {
    std::vector<float> numbers;
    for (int64_t row = 0; row < heads * count; ++row) {
      for (int64_t i = 0; i < size; ++i)
        numbers.push_back(at(row / count, row % count < valid ? first + row % count : length, i));
    }
    return Tensor::from({1, heads, count, size}, numbers);
  }

  void check(const Tensor& result) const {
    expect(result.rank() == 4 && result.dim(0) == 1 && result.dim(1) % heads == 0 && result.dim(2) >= length &&
           result.dim(3) == size);
    const std::span<const float> numbers = result.values<float>();
    for (int64_t head = 0; head < result.dim(1); ++head) {
      for (int64_t i = 0; i < length * size; ++i)
        expect(numbers[head * result.dim(2) * size + i] == at(head / (result.dim(1) / heads), i / size, i % size));
    }
  }
};

}  // namespace

AppendingFinder::AppendingFinder(const Decoder& copying, const std::vector<bool>& is_data)
    : graph_(*copying.step), first_state_(copying.first_state()), is_data_(is_data), states_(graph_.value_count()) {
  for (size_t i = 0; i < copying.states.size(); ++i) states_[graph_.inputs()[first_state_ + i]] = i;
  for (const Node& node : graph_.nodes()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!passes_on(node, i) || !states_[node.inputs[i]]) continue;
      for (const ValueId output : node.outputs) states_[output] = states_[node.inputs[i]];
    }
  }
}

Tensor AppendingFinder::numbered_result(ValueId value, Probe& probe, ValueId& steps) const {
  const ValueId past = graph_.inputs()[first_state_ + states_[value].value()];
  std::set<NodeId> nodes;
  for (ValueIds pending{value}; !pending.empty();) {
    const ValueId part = pending.back();
    pending.pop_back();
    if (part == no_value || part == past || !is_data_[part]) continue;
    if (states_[part] != states_[value]) {
      expect(steps == no_value || steps == part);
      steps = part;
    } else if (nodes.insert(graph_.value(part).producer).second) {
      pending.insert(pending.end(), graph_.producer(part)->inputs.begin(), graph_.producer(part)->inputs.end());
    }
  }
  const auto [position, count, context_length] = probe.place();
  const Type& stored = probe.type(past);
  expect(steps != no_value && stored.rank() == 4 && stored.dim(0) == 1 && stored.dim(1) > 0 && stored.dim(3) > 0 &&
         probe.type(steps).shape == Shape{1, stored.dim(1), count, stored.dim(3)});
  const Numbering numbering{stored.dim(1), position + count, stored.dim(3)};
  std::map<ValueId, Tensor> tensors{{past, numbering.steps(0, stored.dim(2), position)},
                                    {steps, numbering.steps(position, count, count)}};
  for (const NodeId id : nodes) {
    const Node& node = graph_.node(id);
    std::vector<Tensor> inputs;
    for (const ValueId input : node.inputs) {
      const Tensor tensor = input == no_value ? Tensor() : is_data_[input] ? tensors.at(input) : probe.value(input);
      inputs.push_back(tensor && is_float(tensor.dtype()) ? convert(tensor, DType::Float32) : tensor);
    }
    const std::vector<Tensor> outputs = evaluate_node(node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) tensors[node.outputs[i]] = outputs[i];
  }
  numbering.check(tensors.at(value));
  return tensors.at(value);
}

Appending AppendingFinder::read(ValueId value, Probe& probe) const {
  expect(states_[value].has_value());
  Appending found{*states_[value]};
  const ValueId next = graph_.outputs()[1 + found.state];
  expect(states_[next] == found.state);
  const Tensor kept = numbered_result(next, probe, found.steps);
  const Tensor read = numbered_result(value, probe, found.steps);
  expect(kept.dim(1) == probe.type(found.steps).dim(1));
  const auto last_key = read.values<float>().last(read.dim(3));
  found.ends_with_zeros = read.dim(2) == kept.dim(2) + 1 && std::ranges::count(last_key, 0.0F) == read.dim(3);
  return found;
}

}  // namespace plumb::decoders
