#include "runtime/graph/copy.h"

#include "runtime/core/check.h"

namespace plumb {

void ValueMap::set(ValueId from, ValueId to) {
  mapped_[from] = to;
  for (const SourceTensor& source : from_.value(from).sources) to_.add_source(to, source);
}

void ValueMap::set(const ValueIds& from, const ValueIds& to) {
  require(from.size() == to.size(), "{} values were expected, but there are {}", from.size(), to.size());
  for (size_t i = 0; i < from.size(); ++i) set(from[i], to[i]);
}

ValueId ValueMap::get(ValueId from) {
  if (from == no_value) return no_value;
  if (!has(from)) {
    if (from_.constant(from) == nullptr) fail(ErrorCode::Internal, "value {} is used before it is copied", from);
    set(from, to_.add_constant(from_.value(from).constant));
  }
  return mapped_[from];
}

ValueIds ValueMap::get(const ValueIds& from) {
  ValueIds to(from.size());
  for (size_t i = 0; i < from.size(); ++i) to[i] = get(from[i]);
  return to;
}

void ValueMap::copy_node(const Node& node) {
  Types types;
  for (const ValueId output : node.outputs) types.push_back(from_.type(output));
  set(node.outputs, to_.add_typed_node(node.op, get(node.inputs), std::move(types), node.origin));
}

void ValueMap::copy_outputs() {
  for (const ValueId output : from_.outputs()) to_.add_output(get(output));
}

std::vector<bool> live_nodes(const Graph& graph) {
  std::vector<bool> live(graph.node_count());
  const auto keep_producers = [&](const ValueIds& values) {
    for (const ValueId value : values) {
      if (graph.producer(value) != nullptr) live[graph.value(value).producer] = true;
    }
  };
  keep_producers(graph.outputs());
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) {
    if (live[id]) keep_producers(graph.node(id).inputs);
  }
  return live;
}

Graph without_dead_code(const Graph& graph) {
  Graph result;
  ValueMap map(graph, result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  const std::vector<bool> live = live_nodes(graph);
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (live[id]) map.copy_node(graph.node(id));
  }
  map.copy_outputs();
  return result;
}

}  // namespace plumb
