#pragma once

#include <map>
#include <string>

#include "runtime/graph/network.h"

namespace plumb {

/// Output names by input name.
using StatePairs = std::map<std::string, std::string>;

/// Makes each pair a variable that starts as zeros, with an extent of 1 for each dimension that is still free.
void keep_states(Network& network, const StatePairs& pairs);

/// Those that `keep_states` has noted.
StatePairs recorded_states(const Provenance& provenance);

}  // namespace plumb
