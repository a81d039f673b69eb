#pragma once

#include "compiler/importers/onnx/onnx_node.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/pool.h"

namespace plumb::onnx {

/// From strides, dilations, pads and auto_pad.
Window read_window(OnnxNode& node, size_t spatial_rank);
Conv read_conv(OnnxNode& node, Expr x, Expr filter);
Pool read_pool(OnnxNode& node, PoolKind kind);

/// A vector with an entry for each channel of `x`, shaped to broadcast along that axis.
Expr per_channel(Expr vector, Expr x);

}  // namespace plumb::onnx
