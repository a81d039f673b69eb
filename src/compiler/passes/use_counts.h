#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::passes {

/// Reference counts for a graph that is being built. A node reads its inputs only while one of its outputs is used.
class UseCounts {
 public:
  explicit UseCounts(const Graph& graph) : graph_(graph) {}

  int of(ValueId value) const { return value < std::ssize(value_uses_) ? value_uses_[value] : 0; }
  bool is_live(NodeId node) const { return node < std::ssize(node_uses_) && node_uses_[node] > 0; }

  void acquire(ValueId value, int count = 1);
  /// Returns the nodes that lose their last use.
  std::vector<NodeId> release(ValueId value, int count = 1);

 private:
  const Graph& graph_;
  std::vector<int> value_uses_;
  std::vector<int> node_uses_;
};

}  // namespace plumb::passes
