#pragma once

#include "graph/graph.h"
#include "ops/resize.h"

namespace plumb::gpu {

/// The resampling of each axis, for a Resize node of a bound graph.
std::vector<ResizeAxis> resize_axes(const Graph& graph, const Node& node);

}  // namespace plumb::gpu
