#pragma once

#include "importers/expr.h"
#include "ops/requantize.h"

// The functions that TFLite defines by fixed-point arithmetic. They stray from the real ones by a step, and later
// layers would amplify that, so they are followed to the bit.
namespace plumb::tflite {

/// HARD_SWISH and LEAKY_RELU of each level of `dtype`, for `Lookup`.
Tensor hard_swish_table(DType dtype, const LevelScale& from, const QuantizedResult& to);
Tensor leaky_relu_table(DType dtype, const LevelScale& from, const QuantizedResult& to, float alpha);

/// int16 [65536] with 15 fractional bits: the function of each int16, in rising order, that has `integer_bits`.
Tensor logistic_table(int integer_bits);
Tensor tanh_table(int integer_bits);

/// For int64 values within int32: x / 2^shift with halves away from zero, and x times a fixed-point multiplier.
Expr rounded_shift(Expr x, Expr shift);
/// `factors` has one entry, or one for each index of the last axis.
Expr times_multipliers(Expr x, const std::vector<double>& factors);
/// The levels for int64 `sums` whose unit is `scale`.
Expr requantized(Expr sums, double scale, const QuantizedResult& to);

}  // namespace plumb::tflite
