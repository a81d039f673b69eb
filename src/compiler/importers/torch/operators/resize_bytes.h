#pragma once

#include "compiler/importers/expr.h"
#include "runtime/ops/resize.h"

namespace plumb::torch {

/// PyTorch's linear or cubic resize of uint8 pixels along one axis: with weights of 16 bits, and rounded and clamped
/// to uint8 again. `size` is the new extent, and `factor` the scale factor that was given, or 0.
Expr resize_bytes(Expr x, const Resize& op, int64_t axis, Expr size, double factor);

}  // namespace plumb::torch
