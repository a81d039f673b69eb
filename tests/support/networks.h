#pragma once

#include <string>

#include "runtime/graph/network.h"

namespace plumb::test {

/// Gives a graph the signature of its types, with inputs "x0", "x1", ... and outputs "y0", "y1", ...
Network network_around(Graph graph, std::string name = "net");

/// y0 = relu(x0 @ weights), for x0 float32[?,K] and weights [K,N] that are stored as panels.
Network dense_network(const Tensor& weights, std::string name = "net");

}  // namespace plumb::test
