#include "compiler/exporters/onnx/exact_rounding.h"

#include "compiler/exporters/onnx/graph_writer.h"
#include "compiler/importers/integer_math.h"
#include "compiler/passes/subgraphs.h"
#include "runtime/core/convert.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/quantized.h"

namespace plumb::onnx_export {
namespace {

using At = ProductOperand;

template <class... Integer>
const QuantizedResult* result_among(const Op& op) {
  const QuantizedResult* found = nullptr;
  ((found = op.as<Integer>() != nullptr ? &op.as<Integer>()->result : found), ...);
  return found;
}

const QuantizedResult* result_of(const Op& op) {
  return result_among<QuantizedConv, QuantizedMatMul, QuantizedBinary, QuantizedAveragePool, QuantizedMean>(op);
}

Expr steps_of(Expr quantized, const QuantScale& from) { return quantized.cast(DType::Int64) - from.zero_point; }

/// `trailing` axes follow that of the output channels.
template <class Product>
Expr product_steps(Product op, Exprs inputs, int trailing) {
  inputs.resize(At::Count);
  const Expr scales = inputs[At::WeightScale] ? inputs[At::WeightScale] : inputs[0].constant(Tensor::scalar(1.0F));
  if (!scales.is_constant()) fail_as_inexpressible("TFLite's rounding with computed scales");
  std::vector<Multiplier> multipliers;
  for (const double scale : to_doubles(scales.builder().graph().constant(scales.id())->tensor()))
    multipliers.push_back(product_multiplier(op.input.scale, scale, op.result));
  op.result = {DType::Int32};
  return rescale(add_node(scales.builder(), op, inputs)[0].cast(DType::Int64), multipliers, trailing);
}

Expr binary_steps(const QuantizedBinary& op, const Exprs& inputs) {
  const QuantizedBinary::Multipliers by = op.multipliers();
  Expr a = steps_of(inputs[0], op.a);
  Expr b = steps_of(inputs[1], op.b);
  if (op.kind != BinaryKind::Mul) {
    a = rescale(a * (1 << QuantizedBinary::headroom_bits), {by.a});
    b = rescale(b * (1 << QuantizedBinary::headroom_bits), {by.b});
  }
  return rescale(a.binary(op.kind, b), {by.y});
}

Expr average_steps(const QuantizedAveragePool& op, Expr x) {
  const bool is_first = op.pool.layout == Layout::ChannelsFirst;
  const int64_t channels = x.dim(is_first ? 1 : -1);
  if (channels < 0) fail_as_inexpressible("TFLite's average of a free number of channels");
  const auto ones = [&](const Extents& shape) { return x.number(1).expand(shape); };
  const auto window_sums = [&](Expr quantized, int64_t groups) {
    const QuantizedConv sums{{op.pool.window, groups, op.pool.layout}, {}, {DType::Int32}};
    return quantized.apply(sums, {ones({groups, 1, x.ints(op.pool.kernel)})}).cast(DType::Int64);
  };
  const Expr counts = window_sums(is_first ? ones({1, 1, x.shape(2)}) : ones({1, x.shape(1, -1), 1}), 1);
  return rounded_quotient(window_sums(x, channels), counts) - op.result.quantization.zero_point;
}

Expr mean_steps(const QuantizedMean& op, const Exprs& inputs) {
  const Expr x = inputs[0];
  const Expr axes = inputs.size() > 1 ? inputs[1] : Expr();
  const Expr sums = steps_of(x, op.input).apply(Reduce{ReduceKind::Sum, op.keep_dims}, {axes});
  const double factor = double{static_cast<float>(op.input.scale)} / static_cast<float>(op.result.quantization.scale);
  return fixed_point_mean(sums, product(axes ? x.shape().gather(0, axes) : x.shape()), factor);
}

/// The result's quantised values less its zero point, before they are clamped.
Expr result_steps(const Op& op, const Exprs& inputs) {
  if (const auto* it = op.as<QuantizedConv>())
    return product_steps(*it, inputs, it->conv.layout == Layout::ChannelsFirst ? it->conv.window.spatial_rank() : 0);
  if (const auto* it = op.as<QuantizedMatMul>()) return product_steps(*it, inputs, 0);
  if (const auto* it = op.as<QuantizedBinary>()) return binary_steps(*it, inputs);
  if (const auto* it = op.as<QuantizedAveragePool>()) return average_steps(*it, inputs[0]);
  return mean_steps(*op.as<QuantizedMean>(), inputs);
}

}  // namespace

bool rounds_unlike_onnx(const Op& op) {
  const QuantizedResult* result = result_of(op);
  return result != nullptr && is_8_bit(result->dtype) && result->rounding != Rounding::HalfEven;
}

Graph with_exact_rounding(const Graph& graph) {
  Graph result;
  ValueMap map(graph, result);
  Builder builder(result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (Node node : graph.nodes()) {
    if (!rounds_unlike_onnx(node.op)) {
      node.op = passes::with_subgraphs_rewritten(node.op, with_exact_rounding);
      map.copy_node(node);
      continue;
    }
    builder.set_origin(node.origin);
    Exprs inputs;
    for (const ValueId input : map.get(node.inputs)) inputs.emplace_back(builder, input);
    const QuantizedResult& to = *result_of(node.op);
    const Expr quantized = result_steps(node.op, inputs) + to.quantization.zero_point;
    map.set(node.outputs, {quantized.unary(UnaryKind::Clip, to.lowest(), to.highest()).cast(to.dtype).id()});
  }
  map.copy_outputs();
  return result;
}

}  // namespace plumb::onnx_export
