#pragma once

#include "compiler/importers/tflite/tflite_node.h"
#include "runtime/ops/requantize.h"

namespace plumb::tflite {

/// The schema's `ActivationFunctionType`, up to `Tanh`.
enum class Activation { None, Relu, ReluN1To1, Relu6, Tanh, Relu0To1 };

/// The activation in an operator's options.
Activation activation_of(const TfliteNode& node, int field);
Expr activated(Expr x, Activation activation);

/// Whether the tensor's elements are quantised values of up to 16 bits. Only a bias has wider ones.
bool holds_quantized(const TensorDef& tensor);
/// Whether the tensor holds 8-bit values with one scale.
bool holds_bytes(const TensorDef& tensor);
/// Whether the first `inputs` inputs and the output do, so that an integer operator fits.
bool works_on_bytes(const TfliteNode& node, size_t inputs);
/// The same for quantised values of 8 or 16 bits.
bool is_all_quantized(const TfliteNode& node, size_t inputs);

/// Of a tensor with one scale.
QuantScale quantization_of(const TensorDef& tensor);
inline float scale_of(const TensorDef& tensor) { return static_cast<float>(quantization_of(tensor).scale); }
/// The tensor's quantised values less their zero point, as int64.
Expr steps_of(Expr quantized, const TensorDef& tensor);
inline Expr steps_of(const TfliteNode& node, size_t i) { return steps_of(node.input(i), node.tensor(i)); }
/// The node's output for integers that count from its zero point, with the activation as a clamp.
Expr result_values(const TfliteNode& node, Expr steps, Activation activation = Activation::None);
/// The node's output, with the activation as a clamp.
QuantizedResult quantized_result(const TfliteNode& node, Activation activation = Activation::None,
                                 Rounding rounding = Rounding::FixedPoint);

/// TFLite's rounding of a float.
Expr round_half_away(Expr x);
/// As float32, if `x` holds the tensor's quantised values.
Expr dequantized(Expr x, const TensorDef& tensor);
/// As TFLite's QUANTIZE, to the last tie.
Expr quantized_exactly(Expr x, const TensorDef& tensor);
/// `x` in the tensor's type: a float is quantised, and an integer takes the declared width.
Expr as_declared(Expr x, const TensorDef& tensor);
/// An input in the quantisation of the output, for operators that only move or compare quantised values.
Expr in_result_scale(const TfliteNode& node, size_t i);

/// Floats that are quantised while the model runs: x = (q - zero_point) * scale.
struct DynamicQuantized {
  /// With a scale for each index of the axes that are not among `axes`.
  DynamicQuantized(Expr x, const Ints& axes, bool asymmetric);

  Expr real() const { return (zero_point ? quantized - zero_point : quantized) * scale; }

  Expr quantized;  ///< Whole numbers within int8, as float32.
  Expr scale;
  Expr zero_point;  ///< Left out if symmetric.
};

/// The constant operand of a convolution or a product, and its bias.
class Weights {
 public:
  /// The positions of the operator's inputs. There may be none at `bias`.
  Weights(const TfliteNode& node, size_t input, size_t weights, size_t bias);

  /// Whether floats meet 8-bit weights, and are quantised on the way.
  bool is_dynamic_range() const;
  /// Whether the input, the weights and the output have 8 bits.
  bool is_integer() const;
  /// Whether they are all quantised values, of 8 bits or 16.
  bool runs_quantized() const;

  Expr quantized() const;
  Expr scales() const;
  /// Left out if all are 0.
  Expr zero_points() const;
  /// Left out if there is no bias.
  Expr quantized_bias() const;
  /// From the sums to the output's quantised values: one, or one for each output channel.
  std::vector<double> output_factors() const;
  Expr real() const;
  Expr real_bias() const;

 private:
  const TfliteNode& node_;
  size_t input_;
  size_t weights_;
  size_t bias_;
};

}  // namespace plumb::tflite
