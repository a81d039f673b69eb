#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/backend.h"
#include "runtime/executor.h"

namespace plumb {

using Backends = std::span<const std::unique_ptr<Backend>>;

/// A piece of a bound graph that one backend runs.
struct Partition {
  Backend* backend = nullptr;
  GraphPtr graph;
  ValueIds inputs;  ///< The piece's inputs and outputs, as values of the whole.
  ValueIds outputs;
};

/// Gives each live node to the first backend that takes it, and cuts the graph into few pieces that run in order.
std::vector<Partition> partition_graph(const GraphPtr& graph, Backends backends, Placement& placement);

/// Accounts for a node of data-dependent size, which only the host can run. Returns the backend that it counts for.
const Backend& place_on_host(const Node& node, Backends backends, Placement& placement);

}  // namespace plumb
