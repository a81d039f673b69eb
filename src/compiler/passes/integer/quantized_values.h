#pragma once

#include "compiler/passes/rewriter.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"

// Reads quantised values out of a graph of Quantize and Dequantize nodes.
namespace plumb::passes {

/// int8 or uint8 values with one known scale and zero point.
struct QuantizedValues {
  ValueId value = no_value;
  QuantScale quantization;
};

/// What `real` is dequantised from, if it is float32 and has one scale.
std::optional<QuantizedValues> quantized_behind(const Rewriter& graph, ValueId real, bool or_int16 = false);
/// What a Quantize node gives, if it takes float32 to 8 bits with one scale.
std::optional<QuantizedResult> result_of(const Rewriter& graph, NodeOf<Quantize> node);
/// The elements of a constant, or of a Dequantize of constants, if there are no more than `most`.
std::optional<Tensor> known_reals(const Rewriter& graph, ValueId value, int64_t most);

/// These two do not fold constants.
ValueId add_dequantize(Rewriter& graph, const Dequantize& op, ValueIds inputs);
ValueId add_dequantize(Rewriter& graph, const QuantizedValues& quantized);
/// Quantises `real`, and applies the clamp.
Tensor quantize_tensor(const Tensor& real, const QuantizedResult& to);

/// Whether each element of the node's results is an element of its first input, chosen alike before and after any
/// rising function.
bool only_selects(const Op& op);

/// `real` as values of `to`, if it is an elementwise function of one quantised tensor.
Replacement as_table(Rewriter& graph, ValueId real, const QuantizedResult& to);
/// `real` as quantised values of `to`, if it is the float32 result of an integer convolution or matrix product, perhaps
/// with a bias added.
Replacement as_requantized_product(Rewriter& graph, ValueId real, const QuantizedResult& to);

/// A Conv or MatMul of dequantised operands becomes the integer operator with a float32 result.
Replacement integer_convolution(Rewriter& graph, NodeOf<Conv> node);
Replacement integer_matmul(Rewriter& graph, NodeOf<MatMul> node);
/// A depthwise layer whose result nothing has quantised. Its few products gain nothing from integers.
Replacement depthwise_in_float(Rewriter& graph, NodeOf<QuantizedConv> node);

}  // namespace plumb::passes
