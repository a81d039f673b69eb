#include "runtime/ops/splice.h"

#include "runtime/graph/copy.h"

namespace plumb {

Graph with_input_adapted(const Graph& graph, size_t position, const Type& outer, const Adapter& adapt) {
  Graph result;
  ValueMap map(graph, result);
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    if (i == position) {
      result.add_input(outer);
    } else {
      map.copy_as_input(graph.inputs()[i]);
    }
  }
  Builder builder(result);
  map.set(graph.inputs()[position], adapt(builder, result.inputs()[position]));
  for (const Node& node : graph.nodes())
    map.set(node.outputs, result.add_node(node.op, map.get(node.inputs), node.origin));
  map.copy_outputs();
  return result;
}

Graph with_output_adapted(const Graph& graph, size_t position, const Adapter& adapt) {
  Graph result;
  ValueMap map(graph, result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (const Node& node : graph.nodes()) map.copy_node(node);
  Builder builder(result);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const ValueId output = map.get(graph.outputs()[i]);
    result.add_output(i == position ? adapt(builder, output) : output);
  }
  return result;
}

}  // namespace plumb
