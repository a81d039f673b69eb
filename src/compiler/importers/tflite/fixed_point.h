#pragma once

#include "runtime/ops/requantize.h"

// The functions that TFLite defines by 16-bit fixed-point arithmetic. They stray from the real ones by a step, and
// later layers would amplify that, so they are followed to the bit.
namespace plumb::tflite {

/// HARD_SWISH of each quantised value of `dtype`, for `Lookup`.
Tensor hard_swish_table(DType dtype, const QuantScale& from, const QuantizedResult& to);

/// int16 [65536] with 15 fractional bits: the function of each int16, in rising order, that has `integer_bits`.
Tensor logistic_table(int integer_bits);
Tensor tanh_table(int integer_bits);

}  // namespace plumb::tflite
