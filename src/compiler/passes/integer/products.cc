#include <algorithm>
#include <cfloat>
#include <cmath>

#include "compiler/passes/integer/int16_sums.h"
#include "compiler/passes/integer/quantized_values.h"
#include "runtime/core/convert.h"
#include "runtime/ops/matmul.h"

namespace plumb::passes {
namespace {

using At = ProductOperand;

/// The operands of an integer product, but for the bias, if the weights are dequantised from 8-bit constants with one
/// positive scale in all or per output.
std::optional<ValueIds> integer_operands(Rewriter& graph, ValueId x, ValueId weights, int64_t output_axis) {
  const NodeOf<Dequantize> node = graph.producer<Dequantize>(weights);
  if (!node || node->block_size != 0 || !is_8_bit(graph.dtype(node.input(0)))) return std::nullopt;
  for (const ValueId input : node.inputs()) {
    if (input != no_value && !graph.is_constant(input)) return std::nullopt;
  }
  const int rank = graph.rank(weights);
  const std::vector<double> scales = to_doubles(graph.graph().constant(node.input(1))->tensor());
  if (rank < 2 || scales.empty() ||
      !std::all_of(scales.begin(), scales.end(), [](double scale) { return scale > 0 && scale <= FLT_MAX; }) ||
      (scales.size() > 1 && normalize_axis(node->axis, rank) != normalize_axis(output_axis, rank))) {
    return std::nullopt;
  }
  return ValueIds{x, node.input(0), no_value, node.input(1), node.input(2)};
}

/// The operands with `bias` added to their int32 bias, if rounding it to the unit of the sums moves it by no more
/// than `tolerance`.
std::optional<ValueIds> with_bias(Rewriter& graph, ValueIds operands, double input_scale, ValueId bias, int64_t outputs,
                                  double tolerance) {
  operands.resize(std::max<size_t>(operands.size(), At::WeightScale + 1), no_value);
  const std::optional<Tensor> known = known_reals(graph, bias, outputs);
  const std::optional<Ints> earlier =
      operands[At::Bias] == no_value ? Ints(outputs) : constant_ints(graph.graph(), operands[At::Bias]);
  if (!known || known->size() != outputs || !earlier || !graph.is_constant(operands[At::WeightScale])) return {};
  const std::vector<double> reals = to_doubles(*known);
  const std::vector<double> scales = to_doubles(graph.graph().constant(operands[At::WeightScale])->tensor());
  std::vector<int32_t> sums(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    const double unit = static_cast<float>(input_scale * scales[scales.size() == 1 ? 0 : i]);
    const double steps = std::nearbyint(reals[i] / unit);
    const double sum = steps + static_cast<double>((*earlier)[i]);
    // Half of int32 is left for the products.
    if (!(std::abs(sum) < 0x1p30) || std::abs(steps * unit - reals[i]) > tolerance + 3e-7 * std::abs(reals[i]))
      return {};
    sums[i] = static_cast<int32_t>(sum);
  }
  operands[At::Bias] = graph.constant(Tensor::from<int32_t>({outputs}, sums));
  return operands;
}

/// How many axes of the result follow the one that the outputs lie along.
int axes_after_outputs(const QuantizedConv& op) {
  return op.conv.layout == Layout::ChannelsFirst ? op.conv.window.spatial_rank() : 0;
}
int axes_after_outputs(const QuantizedMatMul& /*op*/) { return 0; }

/// Whether no sum can leave int32, and the integer form would be the quicker one.
template <class Product>
bool suits_int16(const Rewriter& graph, const Product& op, const ValueIds& operands, int64_t output_axis) {
  if constexpr (std::is_same_v<Product, QuantizedConv>) {
    if (op.conv.groups > 1) return false;
  }
  const Tensor weights = graph.graph().constant(operands[At::Weights])->tensor();
  const Ints zero_points = operands[At::WeightZeroPoint] == no_value
                               ? Ints()
                               : to_ints(graph.graph().constant(operands[At::WeightZeroPoint])->tensor());
  if (weights.size() == 0 || std::ranges::any_of(zero_points, [](int64_t zero_point) { return zero_point != 0; }))
    return false;
  return largest_magnitude_sum(weights, output_axis) <= most_int16_weight_sum;
}

template <class Product>
Replacement integer_product(Rewriter& graph, Product op, const ValueIds& inputs, int64_t output_axis) {
  const std::optional<QuantizedValues> x = quantized_behind(graph, inputs[0], true);
  const std::optional<ValueIds> operands = x ? integer_operands(graph, x->value, inputs[1], output_axis) : std::nullopt;
  if (!operands) return std::nullopt;
  if (graph.dtype(x->value) == DType::Int16 && !suits_int16(graph, op, *operands, output_axis)) return std::nullopt;
  op.input = x->quantization;
  op.result.dtype = DType::Float32;
  if (inputs.size() < 3 || inputs[2] == no_value) return graph.add(op, *operands);
  const int64_t outputs = graph.type(inputs[1]).dim(output_axis);
  if (const auto biased = with_bias(graph, *operands, op.input.scale, inputs[2], outputs, 0)) {
    return graph.add(op, *biased);
  }
  Ints shape(axes_after_outputs(op) + 1, 1);
  shape[0] = -1;
  const std::optional<Tensor> known = known_reals(graph, inputs[2], outputs);
  const ValueId bias = graph.reshape(known ? graph.constant(*known) : inputs[2], shape);
  return graph.binary(BinaryKind::Add, graph.add(op, *operands), bias);
}

template <class Product>
Replacement requantized(Rewriter& graph, ValueId real, ValueId bias, const QuantizedResult& to) {
  const NodeOf<Product> node = graph.fusable<Product>(real);
  if (!node || !is_8_bit(graph.dtype(node.input(0)))) return std::nullopt;
  Product op = *node;
  op.result = to;
  if (bias == no_value) return graph.add(op, node.inputs());
  const int axis = -1 - axes_after_outputs(op);
  const int64_t outputs = graph.type(real).dim(axis);
  if (outputs <= 0 || graph.rank(bias) < -axis || graph.rank(bias) > graph.rank(real) ||
      graph.type(bias).dim(axis) != outputs) {
    return std::nullopt;
  }
  // Small enough to decide only results that lie near a half step.
  const double tolerance = to.quantization.scale / 64;
  const std::optional<ValueIds> operands = with_bias(graph, node.inputs(), op.input.scale, bias, outputs, tolerance);
  return operands ? Replacement(graph.add(op, *operands)) : std::nullopt;
}

Replacement requantized_product(Rewriter& graph, ValueId real, ValueId bias, const QuantizedResult& to) {
  const Replacement conv = requantized<QuantizedConv>(graph, real, bias, to);
  return conv ? conv : requantized<QuantizedMatMul>(graph, real, bias, to);
}

}  // namespace

Replacement integer_convolution(Rewriter& graph, NodeOf<Conv> node) {
  return integer_product(graph, QuantizedConv{*node}, node.inputs(), 0);
}

Replacement integer_matmul(Rewriter& graph, NodeOf<MatMul> node) {
  return integer_product(graph, QuantizedMatMul{}, node.inputs(), -1);
}

Replacement depthwise_in_float(Rewriter& graph, NodeOf<QuantizedConv> node) {
  const ValueId weights = node.input(At::Weights);
  if (node->result.dtype != DType::Float32 || node->conv.groups == 1 || graph.rank(weights) < 2 ||
      graph.type(weights).dim(1) != 1 || node.input(At::InputZeroPoint) != no_value) {
    return std::nullopt;
  }
  const ValueId scale =
      node.input(At::WeightScale) != no_value ? node.input(At::WeightScale) : graph.scalar(DType::Float32, 1);
  ValueIds inputs = {add_dequantize(graph, {node.input(At::Input), node->input}),
                     graph.add(Dequantize{.axis = 0}, {weights, scale, node.input(At::WeightZeroPoint)})};
  if (node.input(At::Bias) != no_value) {
    const ValueId unit = graph.binary(BinaryKind::Mul, scale, graph.scalar(DType::Float32, node->input.scale));
    inputs.push_back(graph.binary(BinaryKind::Mul, graph.cast(node.input(At::Bias), DType::Float32), unit));
  }
  return graph.add(node->conv, inputs);
}

Replacement as_requantized_product(Rewriter& graph, ValueId real, const QuantizedResult& to) {
  const NodeOf<Binary> sum = graph.fusable(real, BinaryKind::Add);
  if (!sum) return requantized_product(graph, real, no_value, to);
  const Replacement first = requantized_product(graph, sum.input(0), sum.input(1), to);
  return first ? first : requantized_product(graph, sum.input(1), sum.input(0), to);
}

}  // namespace plumb::passes
