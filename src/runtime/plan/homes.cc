#include "runtime/plan/homes.h"

#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb {
namespace {

int axis_of(const Graph& graph, const Node& concat) {
  return normalize_axis(concat.op.as<Concat>()->axis, graph.type(concat.outputs[0]).rank());
}

/// Whether the inputs already lie side by side in a later Concat, as in a densely connected block.
bool is_inside_later_concat(const Graph& graph, const Node& concat, const std::vector<Home>& homes) {
  const Home& leading = homes[concat.inputs[0]];
  const int axis = axis_of(graph, concat);
  if (leading.kind != Home::Kind::Part || axis_of(graph, graph.node(leading.node)) != axis) return false;
  int64_t next = leading.first;
  for (const ValueId input : concat.inputs) {
    const Home& home = homes[input];
    if (home.kind != Home::Kind::Part || home.node != leading.node || home.first != next) return false;
    next += graph.type(input).dim(axis);
  }
  return true;
}

}  // namespace

std::vector<Home> find_homes(const Graph& graph) {
  std::vector<Home> homes(graph.value_count());
  for (const ValueId output : graph.outputs()) homes[output].kind = Home::Kind::Output;
  const auto offer = [&](ValueId value, Home home) {
    if (homes[value].kind == Home::Kind::None) homes[value] = home;
  };
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    const ValueId result = node.outputs[0];
    if (node.op.as<Concat>() != nullptr) {
      if (is_inside_later_concat(graph, node, homes)) offer(result, homes[node.inputs[0]]);
      int64_t first = 0;
      for (const ValueId input : node.inputs) {
        offer(input, {Home::Kind::Part, id, first});
        first += graph.type(input).dim(axis_of(graph, node));
      }
    } else if (homes[result].kind != Home::Kind::None) {
      if (only_reshapes(node.op)) offer(node.inputs[0], {Home::Kind::Reshaped, id});
      if (node.op.as<Transpose>() != nullptr) offer(node.inputs[0], {Home::Kind::Transposed, id});
    }
  }
  return homes;
}

}  // namespace plumb
