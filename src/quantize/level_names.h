#pragma once

#include "graph/graph.h"

namespace plumb {

/// Moves the source names of each tensor that is only ever rounded to its levels. The integer operators never compute
/// the tensor itself, so its names would be lost with it.
Graph with_names_on_levels(const Graph& qdq);

}  // namespace plumb
