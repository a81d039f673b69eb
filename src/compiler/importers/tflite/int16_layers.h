#pragma once

#include <functional>

#include "compiler/importers/tflite/quantization.h"
#include "runtime/ops/convolution.h"

// Convolutions and products with 16-bit values. Their sums must be exact in 64 bits, so each operand is split into
// bytes for the 8-bit operators.
namespace plumb::tflite {

/// The int32 sums of a convolution or a product of 8-bit values. The weights' zero points may be left out.
using ByteProduct = std::function<Expr(Expr x, const QuantScale& from, Expr weights, Expr zero_points)>;

/// The same as int64, for operands of 8 or 16 bits.
Expr exact_sums(Expr x, int64_t zero_point, Expr weights, Expr zero_points, const ByteProduct& product);

/// For a convolution with a channels-first filter.
Expr exact_sums(Expr x, int64_t zero_point, Expr filter, Expr zero_points, const Conv& conv);

/// How a layer brings its sums to the output's scale.
enum class Rescaling {
  Sums32,   ///< As an 8-bit convolution does.
  Sums64,   ///< By a mantissa of 16 bits.
  Float64,  ///< As an 8-bit FULLY_CONNECTED does.
};

/// For a convolution, whose sums have the width of its bias. `bias_type` is the field of the options that states it.
Rescaling convolution_rescaling(const TfliteNode& node, const Weights& weights, int bias_type);

/// The node's output for channels-last sums, which lack the bias.
Expr quantized_layer(const TfliteNode& node, const Weights& weights, Expr sums, Rescaling rescaling,
                     Activation activation);

}  // namespace plumb::tflite
