#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/matmul.h"
#include "compiler/importers/onnx/operators/quantization.h"
#include "compiler/importers/onnx/operators/windows.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/reshape.h"

// The operators that ONNX Runtime's quantiser writes. Those without integer sums compute on real numbers.
namespace plumb::onnx {
namespace {

Expr real_input(OnnxNode& node, size_t first) { return Quantized::read(node, first).real(); }

/// Quantises with the scale at input `scale` and the zero point after it, to the type of input `like`.
Expr quantized_result(OnnxNode& node, Expr y, size_t scale, size_t like = 0) {
  return quantize(y, node.weight(scale), node.weight(scale + 1), node.input(like).dtype());
}

template <BinaryKind kind>
Results qlinear_binary(OnnxNode& node) {
  const Expr a = real_input(node, 0);
  return quantized_result(node, a.binary(kind, real_input(node, 3)), 6);
}

Results qlinear_sigmoid(OnnxNode& node) {
  return quantized_result(node, real_input(node, 0).unary(UnaryKind::Sigmoid), 3);
}

Results qlinear_leaky_relu(OnnxNode& node) {
  return quantized_result(node, real_input(node, 0).unary(UnaryKind::LeakyRelu, node.real("alpha", 0.01)), 3);
}

Results qlinear_softmax(OnnxNode& node) {
  const Expr x = real_input(node, 0);
  const int64_t axis = node.integer("axis", -1);
  const bool flattens = node.integer("opset") < 13;
  return quantized_result(
      node, flattens ? x.apply(Flatten{axis}).apply(Softmax{}).view({x.shape()}) : x.apply(Softmax{axis}), 3);
}

Results qlinear_concat(OnnxNode& node) {
  Exprs parts;
  for (size_t i = 2; i < node.input_count(); i += 3) parts.push_back(real_input(node, i));
  return quantized_result(node, concat(parts, node.integer("axis")), 0, 2);
}

Results qlinear_where(OnnxNode& node) {
  const Expr x = real_input(node, 1);
  return quantized_result(node, where(node.input(0), x, real_input(node, 4)), 7, 1);
}

Results qlinear_average_pool(OnnxNode& node) {
  Pool pool = read_pool(node, PoolKind::Average);
  pool.layout = node.flag("channels_last") ? Layout::ChannelsLast : Layout::ChannelsFirst;
  return quantized_result(node, real_input(node, 0).apply(pool), 3);
}

Results qlinear_global_average_pool(OnnxNode& node) {
  const Quantized x = Quantized::read(node, 0);
  const Expr axes = node.flag("channels_last") ? x.values.axes_from(2) - 1 : x.values.axes_from(2);
  const std::optional<QuantScale> input = x.known();
  const std::optional<QuantizedResult> result = known_result(node, 3);
  if (input && result) return x.values.apply(QuantizedMean{true, *input, *result}, {axes});
  const Expr centered = x.values.cast(DType::Int32) - x.zero_point.as_scalar().cast(DType::Int32);
  const Expr count = product(x.values.shape().gather(0, axes)).cast(DType::Float32);
  return requantize(centered.apply(Reduce{}, {axes}), x.scale.as_scalar(), node.weight(3) * count, node.weight(4));
}

Results qgemm(OnnxNode& node) {
  Quantized a = Quantized::read(node, 0);
  Quantized b = Quantized::read(node, 3);
  a.values = transposed_if(node.flag("transA"), a.values, 2);
  b.values = transposed_if(node.flag("transB"), b.values, 2);
  if (node.real("alpha", 1) == 1) {
    if (const Expr fused = fused_matmul(a, b, node.weight(6), known_result(node, 7))) return fused;
  }
  const Expr sums = plus(integer_matmul(a, b), node.weight(6));
  const Expr scale = scaled(a.scale.as_scalar(), node.real("alpha", 1)) * b.scale;
  return node.has(7) ? requantize(sums, scale, node.weight(7), node.weight(8)) : sums.cast(DType::Float32) * scale;
}

Results dynamic_quantize_mat_mul(OnnxNode& node) {
  return plus(scaled_matmul(Quantized::dynamically(node.input(0)), Quantized::read(node, 1)), node.weight(4));
}

Results mat_mul_integer_to_float(OnnxNode& node) {
  const Quantized a{node.weight(0), node.weight(2), node.weight(4)};
  return plus(scaled_matmul(a, {node.weight(1), node.weight(3), node.weight(5)}), node.weight(6));
}

constexpr SourceOperator operators[] = {
    {"com.microsoft.DynamicQuantizeMatMul", 1, dynamic_quantize_mat_mul},
    {"com.microsoft.MatMulIntegerToFloat", 1, mat_mul_integer_to_float},
    {"com.microsoft.QGemm", 1, qgemm},
    {"com.microsoft.QLinearAdd", 1, qlinear_binary<BinaryKind::Add>},
    {"com.microsoft.QLinearAveragePool", 1, qlinear_average_pool},
    {"com.microsoft.QLinearConcat", 1, qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", 1, qlinear_global_average_pool},
    {"com.microsoft.QLinearLeakyRelu", 1, qlinear_leaky_relu},
    {"com.microsoft.QLinearMul", 1, qlinear_binary<BinaryKind::Mul>},
    {"com.microsoft.QLinearSigmoid", 1, qlinear_sigmoid},
    {"com.microsoft.QLinearSoftmax", 1, qlinear_softmax},
    {"com.microsoft.QLinearWhere", 1, qlinear_where},
};

}  // namespace

Family fused_quantized_operators() { return operators; }

}  // namespace plumb::onnx
