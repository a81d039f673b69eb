#pragma once

#include <span>
#include <vector>

#include "runtime/plan/executor.h"

namespace plumb::quantize {

/// A copy of the graph that gives `outputs` in place of its own.
Graph with_outputs(const Graph& graph, const ValueIds& outputs);

/// Runs a graph as it would ship, on one CPU thread so that no result depends on how many there are.
class Runner {
 public:
  explicit Runner(const Graph& graph);
  /// Gives `taps` in place of the graph's own outputs.
  Runner(const Graph& graph, const ValueIds& taps);

  /// The results last until the next run.
  const std::vector<Tensor>& run(std::span<const Tensor> inputs);

 private:
  Executor executor_;
  std::vector<Tensor> outputs_;
};

}  // namespace plumb::quantize
