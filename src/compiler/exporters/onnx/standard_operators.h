#pragma once

#include "runtime/graph/graph.h"

namespace plumb::onnx_export {

/// Spells integer operators as QDQ, and moves operators to element types that ONNX and its runtimes have them for.
Graph in_standard_operators(const Graph& graph);

}  // namespace plumb::onnx_export
