#pragma once

#include "compiler/quantize/placement.h"
#include "compiler/quantize/statistics.h"

namespace plumb::quantize {

/// The int8 values of a range.
struct Grid {
  Range range;
  float scale = 1;
  int8_t zero_point = 0;

  static Grid over(Range range);
};

/// A float graph, and all that calibration has found out about it.
struct Calibrated {
  Graph graph;
  std::vector<WeightedLayer> layers;
  Statistics statistics;
  std::map<ValueId, Range> ranges;
  /// With every layer that can be in int8.
  Choice fullest;
};

struct QdqGraph {
  Graph graph;
  /// By the float graph's values: what stands for each in `graph`, dequantised, and the grids of the quantised ones.
  ValueIds real_values;
  std::map<ValueId, Grid> grids;
  std::map<NodeId, float> int16_scales;
};

/// Whether the int8 inputs and outputs are int8 in the graph's own interface, or are rounded inside a float one.
enum class Edges { Exposed, Simulated };

/// Puts Quantize and Dequantize around the float operators that `choice` leads to.
QdqGraph insert_qdq(const Calibrated& model, const Choice& choice, Edges edges);

}  // namespace plumb::quantize
