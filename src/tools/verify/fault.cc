#include "tools/verify/fault.h"

#include <set>

#include "runtime/core/format.h"
#include "runtime/graph/copy.h"

namespace plumb {
namespace {

TensorInfo declare(const std::string& name, const Tensor& tensor) {
  std::vector<Dimension> shape;
  for (const int64_t extent : tensor.shape()) shape.push_back({extent});
  return {name, tensor.dtype(), shape};
}

}  // namespace

Fault isolate(const Replay& replay, ValueId result, const std::string& name, Tensor got) {
  const std::string output = name.empty() ? "output" : name;
  Fault fault = {.wanted = replay.run({result}, nullptr).front(), .got = std::move(got)};
  auto graph = std::make_shared<Graph>();
  ValueMap map(replay.graph, *graph);
  std::set<std::string> taken = {output};
  const auto bring = [&](ValueId value) {
    if (value == no_value || map.has(value) || replay.graph.constant(value) != nullptr) return;
    const std::vector<SourceTensor>& sources = replay.graph.value(value).sources;
    std::string input = !sources.empty() && sources[0].permutation.empty() ? sources[0].name : "input";
    while (!taken.insert(input).second) input += format("_{}", fault.inputs.size());
    map.copy_as_input(value);
    fault.step.signature.inputs.push_back(declare(input, fault.inputs.emplace_back(replay.given.at(value))));
  };
  for (const NodeId id : replay.nodes) {
    for (const ValueId input : replay.graph.node(id).inputs) bring(input);
    map.copy_node(replay.graph.node(id));
  }
  bring(result);
  graph->add_output(map.get(result));
  fault.step.name = "step";
  fault.step.graph = std::move(graph);
  fault.step.signature.outputs = {declare(output, fault.wanted)};
  return fault;
}

}  // namespace plumb
