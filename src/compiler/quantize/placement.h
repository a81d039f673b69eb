#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::quantize {

/// What is asked for.
struct Choice {
  std::vector<NodeId> int8_layers;
  std::vector<std::string> keep_float;
  /// Graph inputs and outputs that are int8 themselves.
  ValueIds int8_edges;
};

/// Which nodes and values are in int8. Besides the chosen layers, those are the nodes on the way from one such layer
/// to another. What follows the last layer stays in float, so the parts of an output never share a scale.
struct Int8Placement {
  std::vector<bool> integer_nodes;
  /// The values that get a Quantize and a Dequantize.
  std::vector<bool> quantized;
  /// Of those, the ones that exist in int8 only: float nodes too read them dequantised.
  std::vector<bool> only_int8;
  /// Values with the same entry share a scale, because a node between them only moves data.
  ValueIds scale_owner;
};

Int8Placement place(const Graph& graph, const Choice& choice);

/// How many of the first inputs hold the data; the others are weights, shapes or indices.
size_t data_input_count(const Node& node);

}  // namespace plumb::quantize
