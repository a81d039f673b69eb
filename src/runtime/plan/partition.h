#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/backend.h"
#include "runtime/plan/executor.h"

namespace plumb {

using Backends = std::span<const std::unique_ptr<Backend>>;

/// Implemented by a backend whose inputs and outputs must travel to and from a device.
class TransferCost {
 public:
  virtual ~TransferCost() = default;
  /// Whether a piece with this much arithmetic is worth moving this many bytes and waiting for the device.
  virtual bool pays_for(double flops, double bytes) const = 0;
};

/// A piece of a bound graph that one backend runs.
struct Partition {
  Backend* backend = nullptr;
  GraphPtr graph;
  ValueIds inputs;  ///< The piece's inputs and outputs, as values of the whole.
  ValueIds outputs;
};

/// The names that pin a node: those of the source nodes that it covers and, since these may be nameless, its results'.
std::vector<std::string> pin_names_of(const Graph& graph, const Node& node);

/// Gives each live node to the first backend that takes it, and cuts the graph into few pieces that run in order.
/// Where the host has to take part anyway, it also takes the pieces that do not pay for their transfers.
std::vector<Partition> partition_graph(const GraphPtr& graph, Backends backends, const PinnedNames& pinned,
                                       Placement& placement);

/// Accounts for a node of data-dependent size, which only the host can run. Returns the backend that it counts for.
const Backend& place_on_host(const Node& node, Backends backends, Placement& placement);

}  // namespace plumb
