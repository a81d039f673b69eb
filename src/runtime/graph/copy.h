#pragma once

#include "runtime/graph/graph.h"

namespace plumb {

/// Tracks what the values of one graph have become in another that is being built from it.
class ValueMap {
 public:
  ValueMap(const Graph& from, Graph& to) : from_(from), to_(to), mapped_(from.value_count(), no_value) {}

  /// Records that `from` has become `to`, which takes over its source names.
  void set(ValueId from, ValueId to);
  void set(const ValueIds& from, const ValueIds& to);
  bool has(ValueId from) const { return mapped_[from] != no_value; }
  /// A constant is copied when it is first asked for. `no_value` maps to itself.
  ValueId get(ValueId from);
  ValueIds get(const ValueIds& from);

  /// Adds `from` as a new input of the same type.
  void copy_as_input(ValueId from) { set(from, to_.add_input(from_.type(from))); }
  /// Copies a node whose inputs are all mapped to values of unchanged types.
  void copy_node(const Node& node);
  void copy_outputs();

 private:
  const Graph& from_;
  Graph& to_;
  ValueIds mapped_;
};

/// For each node, whether an output of the graph depends on it.
std::vector<bool> live_nodes(const Graph& graph);
/// A copy without the nodes and constants that no output depends on. Inputs all stay.
Graph without_dead_code(const Graph& graph);

}  // namespace plumb
