#include "tools/verify/diagnosis/piece.h"

#include "compiler/quantize/runner.h"
#include "runtime/graph/copy.h"

namespace plumb {

Piece::Piece(const Replay& replay, const ValueIds& results, const Substitute& substitute) {
  ValueMap map(replay.graph, graph);
  for (const auto& [value, tensor] : std::map(replay.given.begin(), replay.given.end())) {
    map.set(value, graph.add_input(Type::of(tensor)));
    inputs.push_back(tensor);
  }
  for (const NodeId id : replay.nodes) {
    const Node& node = replay.graph.node(id);
    ValueIds operands = map.get(node.inputs);
    std::optional<Op> op = node.op;
    if (id == substitute.node) {
      op = substitute.op;
      for (const auto& [position, tensor] : substitute.operands)
        operands[position] = tensor ? graph.add_constant(tensor) : no_value;
    }
    const ValueIds outputs = op ? graph.add_node(*op, operands, node.origin) : ValueIds{operands[0]};
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!replay.given.contains(node.outputs[i])) map.set(node.outputs[i], outputs[i]);
    }
  }
  for (const ValueId result : results) graph.add_output(map.get(result));
}

std::vector<Tensor> Piece::run() const {
  quantize::Runner runner(graph);
  std::vector<Tensor> results = runner.run(inputs);
  for (Tensor& result : results) result = result.clone();
  return results;
}

}  // namespace plumb
