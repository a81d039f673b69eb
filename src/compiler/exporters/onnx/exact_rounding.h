#pragma once

#include "runtime/graph/graph.h"

namespace plumb::onnx_export {

/// Whether `op` is an integer operator whose rounding is not that of QuantizeLinear, as TFLite's are.
bool rounds_unlike_onnx(const Op& op);

/// Spells each such operator as its sums and integer arithmetic, which give the same values.
Graph with_exact_rounding(const Graph& graph);

}  // namespace plumb::onnx_export
