#pragma once

#include "compiler/quantize/qdq.h"
#include "plumb/int8.h"

namespace plumb::quantize {

/// Every layer that can be in int8, and the inputs and outputs that the options ask for.
Choice fullest_choice(const Graph& graph, const std::vector<WeightedLayer>& layers, size_t true_inputs,
                      const Int8Options& options);

/// Equalises a simplified graph and gathers its statistics. The ranges are left to `choose_ranges`.
Calibrated calibrate(Graph graph, size_t true_inputs, const Data& data, const Int8Options& options);

void choose_ranges(Calibrated& model, CalibrationMethod method, double percentile);

}  // namespace plumb::quantize
