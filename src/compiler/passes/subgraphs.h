#pragma once

#include <functional>

#include "runtime/graph/graph.h"

namespace plumb::passes {

bool has_subgraphs(const Op& op);

/// `op` with `pass` applied to each of its subgraphs. A branch that no run takes may be ill-formed for the shapes that
/// a pass discovers, so a subgraph on which `pass` fails stays as it is.
Op with_subgraphs_rewritten(const Op& op, const std::function<Graph(const Graph&)>& pass);

/// A copy in which `replacement` gives each value's new constant, or null to keep it, and `pass` rewrites the
/// subgraphs.
Graph with_constants_replaced(const Graph& graph, const std::function<ConstantPtr(ValueId)>& replacement,
                              const std::function<Graph(const Graph&)>& pass);

}  // namespace plumb::passes
