#pragma once

#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "verify/compare.h"

namespace plumb {

class RoundingNoise;

struct Tolerances {
  /// For a backend that stores floats in fewer bits than their type has; otherwise 0.
  double floats = 0;
  /// How often a result that differs is computed again with other rounding errors, before it is called wrong.
  int trials = 16;
};

/// Part of a graph, to be computed on the reference kernels from the tensors that a real run had.
struct Replay {
  const Graph& graph;
  std::vector<NodeId> nodes;                  ///< In graph order.
  std::unordered_map<ValueId, Tensor> given;  ///< All that the nodes read from outside, constants aside.

  /// Compares each of `got` with the value of the same position in `results`. Throws if a kernel does.
  std::vector<Difference> judge(const ValueIds& results, const std::vector<Tensor>& got,
                                const Tolerances& tolerances) const;

  /// `noise` may be null.
  std::vector<Tensor> run(const ValueIds& results, RoundingNoise* noise) const;
};

}  // namespace plumb
