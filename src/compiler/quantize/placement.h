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
  /// Whether all that lies between the layers stays in float, where each channel keeps its own range.
  bool floats_between = false;
  /// Layers with int8 weights and 16-bit inputs. To all other nodes they are float layers.
  std::vector<NodeId> int16_layers;
  /// Graph inputs that are the same in every sample, so that nothing shows their range.
  ValueIds unvarying_inputs;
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

/// By value: whether its range is unknown, since it is made of the unvarying inputs alone, or holds or adds one of
/// them.
std::vector<bool> unseen_values(const Graph& graph, const ValueIds& unvarying_inputs);

Int8Placement place(const Graph& graph, const Choice& choice);

/// How many of the first inputs hold the data; the others are weights, shapes or indices.
size_t data_input_count(const Node& node);

}  // namespace plumb::quantize
