#pragma once

#include "runtime/graph/network.h"

namespace plumb {

/// Throws unless the signature is well formed, and the graph and the defaults fit it.
void check_consistency(const Network& network);

}  // namespace plumb
