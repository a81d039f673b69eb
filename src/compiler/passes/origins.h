#pragma once

#include <unordered_map>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::passes {

/// The origins of the nodes that rules add, which are known only once the nodes that they replace are dead.
class Origins {
 public:
  explicit Origins(const Graph& graph) : graph_(graph) {}

  const Origin& of(NodeId node) const;
  /// Gives the nodes from `first_added` on the origins of the `replaced` nodes. `main` computes the replacement.
  void hand_over(std::vector<NodeId> replaced, NodeId first_added, NodeId main);

 private:
  Origin take(NodeId node);

  const Graph& graph_;
  std::unordered_map<NodeId, Origin> inherited_;
};

}  // namespace plumb::passes
