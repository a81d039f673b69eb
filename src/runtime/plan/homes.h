#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace plumb {

/// Says that a value is best written straight into a later one: a Concat's result, or an output of the graph.
struct Home {
  enum class Kind { None, Output, Part, Reshaped, Transposed } kind = Kind::None;
  NodeId node = no_node;  ///< The Concat, reshape or Transpose whose result holds the value.
  int64_t first = 0;      ///< Where a part starts along the Concat's axis.
};

/// One for each value.
std::vector<Home> find_homes(const Graph& graph);

}  // namespace plumb
