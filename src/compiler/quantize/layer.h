#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::quantize {

/// A convolution or matrix product. Its weights are [rows, columns, taps]: the rows are the channels of one side, and
/// the columns are the other side's channels in the row's group.
struct WeightedLayer {
  NodeId node = no_node;
  /// Why it has to stay in float. The members below count only if it has `weights`.
  std::string obstacle;
  ValueId x = no_value;
  Tensor weights;
  std::vector<float> bias;  ///< Zeros if it has none.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t taps = 1;
  int64_t groups = 1;
  bool rows_are_outputs = false;
  /// Of the input and the output alike, counted from the end.
  int channel_axis = -1;

  bool is_depthwise() const { return groups > 1 && groups == inputs(); }
  int64_t inputs() const { return rows_are_outputs ? columns * groups : rows; }
  int64_t outputs() const { return rows_are_outputs ? rows : columns * groups; }

  /// Calls `visit(input channel, output channel, position)` for every weight, in stored order.
  template <class Visit>
  void for_each_weight(const Visit& visit) const {
    int64_t position = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t first = row / (rows / groups) * columns;
      for (int64_t other = first; other < first + columns; ++other) {
        for (int64_t tap = 0; tap < taps; ++tap, ++position) {
          visit(rows_are_outputs ? other : row, rows_are_outputs ? row : other, position);
        }
      }
    }
  }
};

bool is_layer(const Op& op);

/// In graph order. Those that cover one of the source nodes in `keep_float` get an obstacle.
std::vector<WeightedLayer> find_layers(const Graph& graph, const std::vector<std::string>& keep_float);

/// Whether the node covers one of these source nodes, or computes a source tensor of such a name.
bool is_named(const Graph& graph, const Node& node, const std::vector<std::string>& names);
/// The name of the source's convolution or matrix product, or of its result where nodes have no names.
std::string layer_name(const Graph& graph, const Node& node);

}  // namespace plumb::quantize
