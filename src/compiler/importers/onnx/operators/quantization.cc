#include "compiler/importers/onnx/operators/quantization.h"

#include <cfloat>

#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/element_type.h"
#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/windows.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"

namespace plumb::onnx {
namespace {

constexpr int64_t uint8_code = 2;

Expr scalar_if_single(Expr parameter) {
  return parameter && parameter.known_size() == 1 ? parameter.as_scalar() : parameter;
}

Expr centered(Expr values, Expr zero_point) {
  const Expr integers = values.cast(DType::Int32);
  return !zero_point || zero_point.known_scalar() == 0 ? integers : integers - zero_point.cast(DType::Int32);
}

bool is_one_or_list(Expr parameter) { return !parameter || parameter.known_size() == 1 || parameter.rank() == 1; }

/// The node `op`, or nothing if the operands or the result do not fit an integer product.
template <class Product>
Expr integer_product(Product op, const Quantized& x, const Quantized& weights, Expr bias,
                     const std::optional<QuantizedResult>& result) {
  if (!result || !is_8_bit(x.values.dtype()) || !is_8_bit(weights.values.dtype()) || weights.values.rank() < 2 ||
      !is_one_or_list(weights.zero_point) || (x.zero_point && x.zero_point.known_size() != 1)) {
    return {};
  }
  op.result = *result;
  if (result->dtype == DType::Int32)
    return x.values.apply(op, {weights.values, bias, {}, weights.zero_point, x.zero_point});
  const std::optional<QuantScale> input = x.known();
  if (!input || !is_one_or_list(weights.scale) || weights.scale.dtype() != DType::Float32) return {};
  op.input = *input;
  return x.values.apply(op, {weights.values, bias, weights.scale, weights.zero_point});
}

/// A vector of parameters for the rows of a matrix becomes a column.
Expr per_row(Expr parameter) {
  parameter = scalar_if_single(parameter);
  return parameter && parameter.rank() == 1 ? parameter.unsqueeze({1}) : parameter;
}

/// The scale and the zero point. One of each fits any axis, whatever its rank.
Exprs linear_parameters(OnnxNode& node, int64_t block_size) {
  const Exprs parameters{node.input(1), node.has(2) ? node.widened_input(2) : Expr()};
  if (block_size > 0) return parameters;
  return {scalar_if_single(parameters[0]), scalar_if_single(parameters[1])};
}

Results quantize_linear(OnnxNode& node) {
  node.ignore("saturate");  // It concerns only float8 results.
  int64_t code = node.integer("output_dtype", 0);
  if (code == 0) code = node.binding(2).foreign_type;
  const ElementType type = element_type(code == 0 ? uint8_code : code);
  if (!type.dtype) native_dtype(code);

  Quantize op{type.dtype.value_or(DType::UInt8), node.integer("axis", 1), node.integer("block_size", 0)};
  const Exprs parameters = linear_parameters(node, op.block_size);
  if (code == 0 && parameters[1]) op.to = parameters[1].dtype();
  const DType precision =
      node.dtype("precision", is_float(parameters[0].dtype()) ? parameters[0].dtype() : DType::Float64);
  const Expr y = node.input(0).cast(precision).apply(op, {parameters[0].cast(precision), parameters[1]});
  if (type.narrow_bits == 0) return y;

  const int lowest = op.to == DType::Int8 ? -(1 << (type.narrow_bits - 1)) : 0;
  Binding narrow = minimum(maximum(y, lowest), lowest + (1 << type.narrow_bits) - 1);
  narrow.foreign_type = code;
  return narrow;
}

Results dequantize_linear(OnnxNode& node) {
  const Dequantize op{node.integer("axis", 1), node.integer("block_size", 0)};
  Exprs parameters = linear_parameters(node, op.block_size);
  const DType to = node.dtype("output_dtype", parameters[0].dtype());
  if (to != parameters[0].dtype()) parameters[0] = parameters[0].widened();
  return dequantize(op, node.widened_input(0), parameters[0], parameters[1]).cast(to);
}

Results dynamic_quantize_linear(OnnxNode& node) {
  const Quantized result = Quantized::dynamically(node.input(0));
  return {result.values, result.scale, result.zero_point};
}

Results mat_mul_integer(OnnxNode& node) {
  return integer_matmul({node.weight(0), {}, node.weight(2)}, {node.weight(1), {}, node.weight(3)});
}

Results qlinear_mat_mul(OnnxNode& node) {
  const Quantized a = Quantized::read(node, 0);
  const Quantized b = Quantized::read(node, 3);
  if (const Expr fused = fused_matmul(a, b, {}, known_result(node, 6))) return fused;
  const Expr sums = integer_matmul(a, b);
  return requantize(sums, per_row(a.scale).widened() * scalar_if_single(b.scale).widened(), node.weight(6),
                    node.weight(7));
}

Expr integer_conv(const Conv& op, const Quantized& x, const Quantized& filter, Expr bias) {
  if (const Expr sums = integer_product(QuantizedConv{op}, x, filter, bias, QuantizedResult{DType::Int32})) return sums;
  Expr per_filter = scalar_if_single(filter.zero_point);
  if (per_filter && per_filter.rank() != 0) per_filter = per_filter.with_trailing_axes(op.window.spatial_rank() + 1);
  const Expr input = centered(x.values, x.zero_point ? x.zero_point.as_scalar() : Expr());
  return input.apply(op, {centered(filter.values, per_filter), bias});
}

Results conv_integer(OnnxNode& node) {
  return integer_conv(read_conv(node, node.input(0), node.weight(1)), {node.input(0), {}, node.weight(2)},
                      {node.weight(1), {}, node.weight(3)}, {});
}

Expr quantized_conv(OnnxNode& node, Layout layout) {
  const Quantized x = Quantized::read(node, 0);
  const Quantized filter = Quantized::read(node, 3);
  QuantizedConv op{read_conv(node, x.values, filter.values)};
  op.conv.layout = layout;
  if (const Expr fused = integer_product(op, x, filter, node.weight(8), known_result(node, 6))) return fused;
  const Expr sums = integer_conv(op.conv, x, filter, node.weight(8));
  const Expr scale = x.scale.as_scalar() * scalar_if_single(filter.scale);
  const bool broadcasts = scale.rank() == 0 || layout == Layout::ChannelsLast;
  return requantize(sums, broadcasts ? scale : per_channel(scale, sums), node.weight(6), node.weight(7));
}

Results qlinear_conv(OnnxNode& node) { return quantized_conv(node, Layout::ChannelsFirst); }

Results qlinear_conv_in_any_layout(OnnxNode& node) {
  return quantized_conv(node, node.flag("channels_last") ? Layout::ChannelsLast : Layout::ChannelsFirst);
}

constexpr SourceOperator operators[] = {
    {"ConvInteger", 10, conv_integer},
    {"DequantizeLinear", 10, dequantize_linear},
    {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
    {"MatMulInteger", 10, mat_mul_integer},
    {"QLinearConv", 10, qlinear_conv},
    {"QLinearMatMul", 10, qlinear_mat_mul},
    {"QuantizeLinear", 10, quantize_linear},
    {"com.microsoft.DequantizeLinear", 1, dequantize_linear},
    {"com.microsoft.QLinearConv", 1, qlinear_conv_in_any_layout},
    {"com.microsoft.QuantizeLinear", 1, quantize_linear},
};

}  // namespace

Quantized Quantized::read(OnnxNode& node, size_t first) {
  return {node.weight(first), node.weight(first + 1), node.weight(first + 2)};
}

Quantized Quantized::dynamically(Expr x) {
  const Expr low = minimum(x.apply(Reduce{ReduceKind::Min, false}), 0);
  const Expr high = maximum(x.apply(Reduce{ReduceKind::Max, false}), 0);
  const Expr scale = where(equal(high, low), x.number(1), (high - low) / 255);
  const Expr zero_point = quantize(low.unary(UnaryKind::Neg), scale, {}, DType::UInt8);
  return {quantize(x, scale, zero_point, DType::UInt8), scale, zero_point};
}

Expr Quantized::real() const {
  return dequantize({}, values, scale.as_scalar(), zero_point ? zero_point.as_scalar() : Expr());
}

std::optional<QuantScale> Quantized::known() const {
  const std::optional<double> step = scale.dtype() == DType::Float32 ? scale.known_scalar() : std::nullopt;
  const std::optional<double> zero = zero_point ? zero_point.known_scalar() : 0;
  if (!is_8_bit(values.dtype()) || !step || !zero || !(*step > 0 && *step <= FLT_MAX)) return std::nullopt;
  return QuantScale{*step, static_cast<int64_t>(*zero)};
}

std::optional<QuantizedResult> known_result(OnnxNode& node, size_t scale) {
  if (!node.has(scale) || !node.has(scale + 1)) return std::nullopt;
  const Expr zero_point = node.weight(scale + 1);
  const std::optional<QuantScale> known = Quantized{zero_point, node.weight(scale), zero_point}.known();
  return known ? std::optional(QuantizedResult{zero_point.dtype(), *known}) : std::nullopt;
}

Expr fused_matmul(const Quantized& a, const Quantized& b, Expr bias, const std::optional<QuantizedResult>& result) {
  const bool is_row = !bias || (bias.rank() == 1 && b.values.rank() >= 2 && bias.dim(0) == b.values.dim(-1));
  return is_row ? integer_product(QuantizedMatMul{}, a, b, bias, result) : Expr();
}

Expr quantize(Expr x, Expr scale, Expr zero_point, DType fallback) {
  if (!zero_point) return x.apply(Quantize{fallback}, {scale.as_scalar()});
  return x.apply(Quantize{zero_point.dtype()}, {scale.as_scalar(), zero_point.as_scalar()});
}

Expr integer_matmul(const Quantized& a, const Quantized& b) {
  if (const Expr sums = fused_matmul(a, b, {}, QuantizedResult{DType::Int32})) return sums;
  const Expr left = centered(a.values, per_row(a.zero_point));
  return matmul(left, centered(b.values, scalar_if_single(b.zero_point)));
}

Expr scaled_matmul(const Quantized& a, const Quantized& b) {
  const Expr sums = integer_matmul(a, b).cast(DType::Float32);
  return (sums * (per_row(a.scale).widened() * scalar_if_single(b.scale).widened())).cast(a.scale.dtype());
}

Expr requantize(Expr sums, Expr scale, Expr to_scale, Expr to_zero_point) {
  const Expr multiplier = scale / to_scale.as_scalar().widened();
  const Expr steps = sums.cast(DType::Float32) * multiplier;
  return quantize(steps, steps.number(1), to_zero_point, DType::UInt8);
}

Family quantization_operators() { return operators; }

}  // namespace plumb::onnx
