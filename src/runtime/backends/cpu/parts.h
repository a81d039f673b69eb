#pragma once

#include <set>
#include <string>

#include "runtime/graph/graph.h"

namespace plumb {

/// What a selective build must keep for a graph, whatever its shapes: its operators, and these families of steps.
/// - "winograd";
/// - "weight_formats", the kernels for compressed weights and for caches;
/// - "integers", the 8-bit kernels;
/// - "any_arithmetic", for the types and functions that have no float32 kernel.
std::set<std::string> parts_needed(const Graph& graph);

/// Throws, naming them, if this build lacks some.
void require_parts(const Graph& graph);

}  // namespace plumb
