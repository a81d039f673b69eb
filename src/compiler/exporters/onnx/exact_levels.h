#pragma once

#include "runtime/graph/graph.h"

namespace plumb::onnx_export {

/// Whether `op` is an integer operator whose rounding is not that of QuantizeLinear, as TFLite's are.
bool rounds_unlike_onnx(const Op& op);

/// Spells each such operator as its sums and integer arithmetic, which give the same levels.
Graph with_exact_levels(const Graph& graph);

}  // namespace plumb::onnx_export
