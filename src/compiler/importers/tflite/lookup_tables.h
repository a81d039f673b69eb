#pragma once

#include <functional>

#include "compiler/importers/tflite/quantization.h"

// A function of one quantised value is a table, which holds what LiteRT's kernel gives for each value.
namespace plumb::tflite {

/// From the input's quantised values less their zero point, as int64, to the output's. It is only applied to constants.
using StepFunction = std::function<Expr(Expr steps)>;
/// The node's output for its first input, which has 8 or 16 bits.
Expr tabulated(const TfliteNode& node, const StepFunction& function, Activation activation = Activation::None);

using RealFunction = std::function<float(float x)>;
/// LiteRT computes `function` for each 8-bit value, and interpolates between 513 samples for 16 bits.
Expr sampled(const TfliteNode& node, const RealFunction& function);

/// int64 [513]: `function` at even steps across the int16 range of `from`, as quantised values of the scale `to`.
template <class Real>
Ints int16_samples(const std::function<Real(Real)>& function, Real from, int64_t zero_point, Real to);
/// The line between the two samples around each quantised value, which is an int64 within int16.
Expr interpolated(Expr quantized, const Ints& samples);

/// LOGISTIC and TANH of int16 values, which share one table of samples.
Expr logistic_steps(Expr steps, float scale);
Expr tanh_steps(Expr steps, float scale);

/// The exponent, if LiteRT takes `scale` for a power of two.
std::optional<int> power_of_two(float scale);

}  // namespace plumb::tflite
