#include "compiler/quantize/runner.h"

#include "compiler/passes/optimize.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/graph/copy.h"

namespace plumb::quantize {
namespace {

std::vector<std::unique_ptr<Backend>> one_cpu_thread() {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(make_cpu_backend({.threads = 1}));
  return backends;
}

}  // namespace

Graph with_outputs(const Graph& graph, const ValueIds& outputs) {
  Graph result;
  ValueMap map(graph, result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (const Node& node : graph.nodes()) map.copy_node(node);
  for (const ValueId output : outputs) result.add_output(map.get(output));
  return result;
}

Runner::Runner(const Graph& graph)
    : executor_(std::make_shared<const Graph>(optimize(graph)), one_cpu_thread()), outputs_(graph.outputs().size()) {}

Runner::Runner(const Graph& graph, const ValueIds& taps) : Runner(with_outputs(graph, taps)) {}

const std::vector<Tensor>& Runner::run(std::span<const Tensor> inputs) {
  executor_.run(inputs, outputs_);
  return outputs_;
}

}  // namespace plumb::quantize
