#pragma once

#include <optional>

#include "runtime/ops/builder.h"

namespace plumb::passes {

/// A node, restated for a first input that is still owed a Transpose.
struct Restated {
  Op op;
  /// The position of the input that lists axes, and what it must list instead; 0 if there is none.
  size_t axes_input = 0;
  Ints axes;
  /// What the outputs are owed.
  Ints pending;
};

/// Whether all the inputs of `op` are data that must share one layout.
bool joins_inputs(const Op& op);

/// Gives nothing if the node must have its input in the source's layout. For a node that `joins_inputs`, `pending`
/// applies to all of them.
std::optional<Restated> restate(const Graph& graph, const Node& node, const Ints& pending);

}  // namespace plumb::passes
