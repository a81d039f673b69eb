#pragma once

#include "compiler/pipeline/input_conditions.h"

namespace plumb {

/// As `trial_inputs`, with free dimensions that `graph` accepts if a short search finds some. A free height and width
/// of a picture start at 224. `signature` is the graph's, perhaps with more dimensions fixed.
std::vector<TrialInput> accepted_inputs(const Signature& signature, const Graph& graph);

}  // namespace plumb
