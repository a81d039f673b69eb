#pragma once

// Options that move the ends of a model as imported. Each change is recorded.

#include <string>
#include <vector>

#include "runtime/graph/network.h"

namespace plumb {

/// The results of these source nodes, or these source tensors, replace the outputs.
void cut_at_nodes(Network& network, const std::vector<std::string>& names);

/// Removes the source nodes of this name or operator that touch an input or an output, and says whether there were any.
/// The inputs and outputs keep their names.
bool strip_edge_nodes(Network& network, const std::string& name_or_operator);

}  // namespace plumb
