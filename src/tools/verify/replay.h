#pragma once

#include <unordered_map>
#include <vector>

#include "runtime/graph/graph.h"
#include "tools/verify/bounds/bounds.h"
#include "tools/verify/compare.h"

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
  ValueIds exact;  ///< Results whose elements must not differ at all where no node has rounded them.

  /// Compares each of `got` with the value of the same position in `results`. Throws if a kernel does.
  std::vector<Difference> judge(const ValueIds& results, const std::vector<Tensor>& got,
                                const Tolerances& tolerances) const;

  /// Whether every element of `got` is as near to `result` as the inputs of that very element explain.
  bool is_within_bounds(ValueId result, const Tensor& got) const;

  /// `noise` may be null.
  std::vector<Tensor> run(const ValueIds& results, RoundingNoise* noise) const;

 private:
  /// Computes `results` by `evaluate(node, inputs, is_folded)`, on values that `wrap` makes of tensors.
  template <class Value, class Wrap, class Evaluate>
  std::vector<Value> walk(const ValueIds& results, const Wrap& wrap, const Evaluate& evaluate) const;
  std::vector<Bounded> run_bounded(const ValueIds& results) const;
  Tensor limits_of(ValueId result, const Bounded& bounded) const;
};

}  // namespace plumb
