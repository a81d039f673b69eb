#include "compiler/pipeline/cut_edges.h"

#include <algorithm>

#include "compiler/pipeline/input_conditions.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/quantize.h"

namespace plumb {
namespace {

TensorInfo info_of(const std::string& name, const Type& type) {
  TensorInfo info{name, type.dtype};
  if (type.shape) info.shape.emplace();
  for (const int64_t extent : type.shape.value_or(Shape())) info.shape->push_back({extent, {}});
  return info;
}

/// Rebuilds the graph between other ends. A new input is the result of a node that only the old one reached.
void move_ends(Network& network, const ValueIds& inputs, const ValueIds& outputs) {
  const Graph& graph = *network.graph;
  Graph result;
  ValueMap map(graph, result);
  for (const ValueId input : inputs) map.copy_as_input(input);
  for (const Node& node : graph.nodes()) {
    if (!map.has(node.outputs[0])) map.copy_node(node);
  }
  for (const ValueId output : outputs) result.add_output(map.get(output));
  network.graph = std::make_shared<const Graph>(without_dead_code(result));
}

/// A source node may have become several core nodes, of which the last gives its results.
ValueIds results_named(const Graph& graph, const std::string& name) {
  std::vector<std::string> known;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    for (const SourceNode& source : node->origin) known.push_back(source.name);
    if (!node->origin.empty() && node->origin.back().name == name) return node->outputs;
  }
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    for (const SourceTensor& source : graph.value(value).sources) {
      if (source.name == name) return {value};
    }
  }
  fail(ErrorCode::InvalidArgument, "there is no node '{}' to make an output of; the nearest is '{}'", name,
       nearest_name(name, known));
}

/// A value may stand for several source tensors, of which the one that was asked for comes first.
SourceTensor source_of(const Value& value, const std::string& asked) {
  for (const SourceTensor& source : value.sources) {
    if (source.name == asked) return source;
  }
  return value.sources.empty() ? SourceTensor{asked} : value.sources[0];
}

bool matches(const Node& node, const std::string& word) {
  if (node.origin.size() != 1 || node.outputs.size() != 1 || node.inputs.empty()) return false;
  const std::string op = lowercase(node.origin[0].op);
  return node.origin[0].name == word || op == lowercase(word) || op == lowercase(word) + "linear";
}

/// Gives `edge` the type of `value`, and the scale if the removed node applied one.
void record_removal(Network& network, std::string_view role, TensorInfo& edge, const Node& node, ValueId value) {
  const Graph& graph = *network.graph;
  TensorInfo moved = info_of(edge.name, graph.type(value));
  if (graph.type(node.inputs[0]).shape == graph.type(node.outputs[0]).shape && node.op.name() != "Transpose")
    moved.shape = edge.shape;
  if (is_integer(moved.dtype) && (node.op.as<Quantize>() != nullptr || node.op.as<Dequantize>() != nullptr)) {
    if (const std::optional<double> scale = constant_scalar(graph, node.input(1))) {
      const auto zero_point = static_cast<int32_t>(constant_scalar(graph, node.input(2)).value_or(0));
      moved.quantization = {{static_cast<float>(*scale)}, {zero_point}, std::nullopt};
    }
  }
  network.interface_changes.push_back(format("{} '{}' is {}, without node '{}' ({}); it was {}", role, edge.name,
                                             describe_type(moved), node.origin[0].name, node.origin[0].op,
                                             describe_type(edge)));
  edge = std::move(moved);
}

/// A source node may have become several core nodes, which also read constants such as tables. This is the first
/// other value that they read.
ValueId operand_of_source_node(const Graph& graph, const Node& last) {
  std::vector<bool> seen(graph.value_count());
  ValueIds pending(last.inputs.rbegin(), last.inputs.rend());
  while (!pending.empty()) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == no_value || seen[value] || graph.constant(value) != nullptr) continue;
    seen[value] = true;
    const Node* node = graph.producer(value);
    if (node == nullptr || node->origin != last.origin || last.origin[0].name.empty()) return value;
    pending.insert(pending.end(), node->inputs.rbegin(), node->inputs.rend());
  }
  return last.inputs[0];
}

bool strip_output(Network& network, size_t position, const std::string& word) {
  const Graph& graph = *network.graph;
  ValueIds outputs = graph.outputs();
  const Node* last = graph.producer(outputs[position]);
  if (last == nullptr || !matches(*last, word)) return false;
  const ValueId before = operand_of_source_node(graph, *last);
  outputs[position] = before;
  record_removal(network, "output", network.signature.outputs[position], *last, before);
  move_ends(network, graph.inputs(), outputs);
  return true;
}

bool strip_input(Network& network, size_t position, const std::string& word) {
  const Graph& graph = *network.graph;
  ValueIds inputs = graph.inputs();
  const auto first = std::find_if(graph.nodes().begin(), graph.nodes().end(),
                                  [&](const Node& node) { return node.input(0) == inputs[position]; });
  if (first == graph.nodes().end() || !matches(*first, word) || count_uses(graph)[inputs[position]] != 1) return false;
  // Only a whole source node can go, and its result has a name.
  if (graph.value(first->outputs[0]).sources.empty()) return false;
  inputs[position] = first->outputs[0];
  const bool keeps_extents = first->op.as<Quantize>() != nullptr || first->op.as<Dequantize>() != nullptr ||
                             first->op.as<Cast>() != nullptr || first->op.as<Unary>() != nullptr;
  const int kept_axes = keeps_extents ? std::max(graph.type(inputs[position]).rank(), 0) : 0;
  move_condition_axes(network.signature, position, identity_permutation(kept_axes));
  record_removal(network, "input", network.signature.inputs[position], *first, inputs[position]);
  move_ends(network, inputs, graph.outputs());
  return true;
}

}  // namespace

void cut_at_nodes(Network& network, const std::vector<std::string>& names) {
  const GraphPtr whole = network.graph;
  Graph graph = *whole;
  Builder builder(graph);
  ValueIds outputs;
  std::vector<TensorInfo> infos;
  for (const std::string& name : names) {
    for (const ValueId value : results_named(*whole, name)) {
      const SourceTensor source = source_of(whole->value(value), name);
      const auto is_same = [&](const TensorInfo& info) { return info.name == source.name; };
      if (std::any_of(infos.begin(), infos.end(), is_same)) continue;
      // Inside an artifact, a tensor may be channels-last.
      outputs.push_back(source.permutation.empty() ? value : builder.transpose(value, source.permutation));
      infos.push_back(info_of(source.name, graph.type(outputs.back())));
    }
  }
  network.interface_changes.push_back(format("the outputs are {}; the source declares {}", describe_tensors(infos),
                                             describe_tensors(network.signature.outputs)));
  outputs.insert(outputs.end(), whole->outputs().end() - std::ssize(network.variables), whole->outputs().end());
  network.signature.outputs = std::move(infos);
  network.graph = std::make_shared<const Graph>(std::move(graph));
  move_ends(network, whole->inputs(), outputs);
}

bool strip_edge_nodes(Network& network, const std::string& name_or_operator) {
  const size_t earlier_changes = network.interface_changes.size();
  for (size_t i = 0; i < network.signature.inputs.size();) i += strip_input(network, i, name_or_operator) ? 0 : 1;
  for (size_t i = 0; i < network.signature.outputs.size();) i += strip_output(network, i, name_or_operator) ? 0 : 1;
  return network.interface_changes.size() > earlier_changes;
}

}  // namespace plumb
