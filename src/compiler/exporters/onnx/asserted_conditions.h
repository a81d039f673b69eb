#pragma once

#include "plumb/signature.h"
#include "runtime/graph/graph.h"

namespace plumb::onnx_export {

/// An ONNX file has no place for the signature's conditions, so the graph asserts them before its first output.
Graph with_conditions_asserted(const Graph& graph, const Signature& signature);

}  // namespace plumb::onnx_export
