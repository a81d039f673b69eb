#include "compiler/passes/integer/quantized_values.h"

#include <algorithm>
#include <cfloat>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/resize.h"

namespace plumb::passes {
namespace {

std::optional<QuantScale> single_quantization(const Rewriter& graph, const ValueIds& inputs) {
  if (graph.dtype(inputs[1]) != DType::Float32) return std::nullopt;
  const bool has_zero_point = inputs.size() > 2 && inputs[2] != no_value;
  const std::optional<double> scale = constant_scalar(graph.graph(), inputs[1]);
  const std::optional<double> zero_point = has_zero_point ? constant_scalar(graph.graph(), inputs[2]) : 0;
  if (!scale || !zero_point || !(*scale >= FLT_MIN && *scale <= FLT_MAX)) return std::nullopt;
  return QuantScale{*scale, static_cast<int64_t>(*zero_point)};
}

}  // namespace

std::optional<QuantizedValues> quantized_behind(const Rewriter& graph, ValueId real, bool or_int16) {
  const NodeOf<Dequantize> node = graph.producer<Dequantize>(real);
  if (!node) return std::nullopt;
  const std::optional<QuantScale> from = single_quantization(graph, node.inputs());
  const DType dtype = graph.dtype(node.input(0));
  if (!is_8_bit(dtype) && !(or_int16 && dtype == DType::Int16 && from && from->zero_point == 0)) return std::nullopt;
  return from ? std::optional(QuantizedValues{node.input(0), *from}) : std::nullopt;
}

std::optional<QuantizedResult> result_of(const Rewriter& graph, NodeOf<Quantize> node) {
  if (graph.dtype(node.input(0)) != DType::Float32 || !is_8_bit(node->to)) return std::nullopt;
  const std::optional<QuantScale> to = single_quantization(graph, node.inputs());
  return to ? std::optional(QuantizedResult{node->to, *to}) : std::nullopt;
}

std::optional<Tensor> known_reals(const Rewriter& graph, ValueId value, int64_t most) {
  const Type type = graph.type(value);
  if (!type.is_static() || element_count(*type.shape) > most) return std::nullopt;
  if (graph.is_constant(value)) return graph.graph().constant(value)->tensor();
  const NodeOf<Dequantize> node = graph.producer<Dequantize>(value);
  const auto folded = node ? try_fold(graph.graph(), *node, node.inputs(), {type}, 0) : std::nullopt;
  return folded ? std::optional(folded->front()) : std::nullopt;
}

ValueId add_dequantize(Rewriter& graph, const Dequantize& op, ValueIds inputs) {
  return graph.graph().add_node(op, std::move(inputs)).front();
}

ValueId add_dequantize(Rewriter& graph, const QuantizedValues& quantized) {
  const auto zero_point = static_cast<double>(quantized.quantization.zero_point);
  return add_dequantize(graph, {},
                        {quantized.value, graph.scalar(DType::Float32, quantized.quantization.scale),
                         graph.scalar(graph.dtype(quantized.value), zero_point)});
}

Tensor quantize_tensor(const Tensor& real, const QuantizedResult& to) {
  const std::array operands = {real, Tensor::scalar(static_cast<float>(to.quantization.scale)),
                               convert(Tensor::scalar(to.quantization.zero_point), to.dtype)};
  ComputeBuffer<int32_t> quantized(Op(Quantize{to.dtype}).evaluate(operands)[0]);
  for (int64_t i = 0; i < real.size(); ++i) quantized[i] = std::clamp(quantized[i], to.lowest(), to.highest());
  return convert(quantized.tensor(), to.dtype);
}

bool only_selects(const Op& op) {
  if (const auto* pool = op.as<Pool>()) {
    // A window that holds only padding gives the lowest value of its type.
    bool meets_input = true;
    for (size_t i = 0; i < pool->kernel.size(); ++i) {
      const Window& window = pool->window;
      const int64_t padding = std::max(window.pads_begin[i], window.pads_end[i]);
      const bool is_padded = padding > 0 || window.padding != Padding::Explicit;
      meets_input = meets_input && padding < pool->kernel[i] && (window.dilations[i] == 1 || !is_padded);
    }
    return pool->kind == PoolKind::Max && !pool->with_indices && meets_input;
  }
  if (const auto* resize = op.as<Resize>()) {
    return resize->mode == ResizeMode::Nearest && resize->coordinates != ResizeCoordinates::TfCropAndResize;
  }
  if (const auto* pad = op.as<Pad>()) return pad->mode != PadMode::Constant;
  return op.is_moved_operand(0) && !op.is_moved_operand(1);
}

}  // namespace plumb::passes
