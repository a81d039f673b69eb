#pragma once

#include "compiler/importers/expr.h"

namespace plumb::tflite {

/// float32 `x` times int8 `quantized` [..., K, N] with `scales`, one or [N]. Each row of x is quantised first.
Expr dynamic_range_product(Expr x, Expr quantized, Expr scales, bool asymmetric);

}  // namespace plumb::tflite
