#pragma once

#include "runtime/ops/builder.h"

namespace plumb {

/// Whether `op` is one of those in ops/quantized.h.
bool is_integer_operator(const Op& op);

/// Adds plain core operators that do the work of an integer operator, and returns their result. They are Dequantize,
/// the float32 operator, a Clip if one is needed, and Quantize, so a quantised value may differ by one step. Tables and
/// int32 sums stay exact. Nothing is folded: weights stay quantised.
ValueId decompose_integer_operator(Builder& builder, const Op& op, const ValueIds& inputs);

}  // namespace plumb
