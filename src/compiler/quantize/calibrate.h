#pragma once

#include "compiler/quantize/qdq.h"
#include "plumb/int8.h"

namespace plumb::quantize {

/// Equalises a simplified graph and gathers its statistics. The ranges are left to `choose_ranges`.
///
/// With `floats_between`, only the products are for int8. Depthwise layers and the activations around them then stay
/// in float, since their channels often differ too much in range to share one scale.
Calibrated calibrate(Graph graph, const Data& data, const Int8Options& options, bool floats_between);

void choose_ranges(Calibrated& model, CalibrationMethod method, double percentile);

}  // namespace plumb::quantize
