#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::passes {

/// What the consumers of a value, near or far, ask of it.
struct Demand {
  /// It reaches a rounding, a comparison or a shape, where a change in its last bit could change a whole result.
  bool exact = false;
  /// It is computed from the sums of a layer with trained weights, whose last bits differ between runtimes already.
  bool rounded = false;
  /// It is the weights or the bias of a layer, perhaps after a change of shape or type.
  bool weights = false;

  bool must_stay_exact() const { return exact && !rounded; }
};

/// One entry for each value. What enters or leaves a subgraph is exact, since its consumers are out of sight.
std::vector<Demand> find_demands(const Graph& graph, bool is_subgraph);

}  // namespace plumb::passes
