#pragma once

#include "compiler/importers/onnx/onnx_node.h"

namespace plumb::onnx {

/// For tensors that are stacked along the first axis, and should be along axis `to`.
Expr move_first_axis(OnnxNode& node, Expr x, int64_t to);

}  // namespace plumb::onnx
