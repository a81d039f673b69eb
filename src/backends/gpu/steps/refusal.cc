#include <algorithm>

#include "backends/gpu/host_copy.h"
#include "backends/gpu/steps/steps.h"
#include "core/format.h"
#include "ops/convolution.h"
#include "ops/decompose.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalize.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/quantized.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "runtime/resize_axes.h"

namespace plumb::gpu {
namespace {

using Refusal = std::optional<std::string>;

// Some drivers end a thread's loops without a word after 65535 turns, and others reset a device that takes too long.
constexpr int64_t longest_sum = 60'000;
constexpr int64_t longest_line = int64_t{1} << 20;

template <class... Kinds>
bool is_any(const Op& op) {
  return ((op.as<Kinds>() != nullptr) || ...);
}

Refusal unless(bool holds, std::string_view reason) { return holds ? Refusal() : std::string(reason); }

Refusal tensor_refusal(const Type& type, bool may_be_empty, size_t largest_block) {
  if (type.dtype == DType::Float64 || type.dtype == DType::BFloat16 || type.dtype == DType::UInt64) {
    return format("the GPU kernels have no {}", type.dtype);
  }
  const int64_t count = element_count(*type.shape);
  if (count == 0 && !may_be_empty) return "an operand is empty";
  // Packing may add a row and pad the others.
  if (count * size_of(device_type(type.dtype)) > largest_block - largest_block / 8) {
    return format("{} is too large for the device's buffers of {} bytes", type, largest_block);
  }
  return {};
}

Refusal unary_refusal(UnaryKind kind) {
  const bool is_rare = kind >= UnaryKind::Tan && kind <= UnaryKind::Atanh && kind != UnaryKind::Tanh;
  return unless(!is_rare, format("there is no GPU kernel for {}", enum_name(kind)));
}

Refusal binary_refusal(BinaryKind kind, DType a, DType b) {
  if (kind == BinaryKind::Pow)
    return unless(is_float(a) && is_float(b), "the GPU kernel raises only floats to float powers");
  return unless(!is_float(a) || (kind != BinaryKind::Mod && kind != BinaryKind::FMod),
                "a GPU has no exact remainder of floats");
}

Refusal sum_refusal(DType dtype, int64_t terms) {
  if (!is_float(dtype) && dtype != DType::Int32) return format("the GPU kernels have no sums of {}", dtype);
  return unless(terms <= longest_sum, format("a sum of {} terms is too long for one GPU thread", terms));
}

/// Levels are summed in int32.
DType sum_type(const Graph& graph, const Node& node) {
  return is_integer_operator(node.op) ? DType::Int32 : graph.type(node.inputs[0]).dtype;
}

Refusal window_refusal(const Graph& graph, const Node& node) {
  const Type& x = graph.type(node.inputs[0]);
  if (x.rank() != 3 && x.rank() != 4) return "the GPU kernels take one or two spatial axes";
  const auto* average = node.op.as<QuantizedAveragePool>();
  if (const Pool* pool = average != nullptr ? &average->pool : node.op.as<Pool>()) {
    const bool takes_levels = is_8_bit(x.dtype) && (average != nullptr || pool->kind == PoolKind::Max);
    if (pool->with_indices || !(is_float(x.dtype) || takes_levels))
      return "the GPU kernel pools only floats and 8-bit levels, without indices";
    return sum_refusal(DType::Float32, 2 * element_count(pool->kernel));
  }
  const Shape& filter = *graph.type(node.inputs[1]).shape;
  const int64_t taps = element_count({filter.begin() + 2, filter.end()});
  return sum_refusal(sum_type(graph, node), taps * (2 + filter[is_any<ConvTranspose>(node.op) ? 0 : 1]));
}

Refusal lines_refusal(const Graph& graph, const Node& node) {
  const Type& x = graph.type(node.inputs[0]);
  if (!is_float(x.dtype)) {
    const auto* reduce = node.op.as<Reduce>();
    return unless(reduce == nullptr || (reduce->kind <= ReduceKind::Prod && reduce->kind != ReduceKind::Mean),
                  "the GPU kernels reduce integers only to a sum, product, minimum or maximum");
  }
  int64_t length = element_count(*x.shape) / element_count(*graph.type(node.outputs[0]).shape);
  if (const auto* softmax = node.op.as<Softmax>()) length = x.dim(softmax->axis);
  if (const auto* norm = node.op.as<Norm>()) {
    for (const int64_t axis : norm->axes) length *= x.dim(axis);
  }
  return unless(length <= longest_line,
                format("a line of {} elements is too long for one group of GPU threads", length));
}

Refusal attention_refusal(const Graph& graph, const Node& node, size_t largest_block) {
  const Type& keys = graph.type(node.inputs[1]);
  Shape scores = *graph.type(node.outputs[0]).shape;
  scores.back() = round_up(keys.dim(-2), 4);
  const Refusal size = tensor_refusal({DType::Float32, scores}, false, largest_block);
  return size ? size : sum_refusal(keys.dtype, std::max(keys.dim(-2), keys.dim(-1)));
}

Refusal scatter_refusal(const Graph& graph, const Node& node, ScatterMode mode, size_t largest_block) {
  if (mode != ScatterMode::Replace || graph.constant(node.inputs[1]) == nullptr)
    return "the GPU scatters only by replacing, at constant indices";
  const Type& data = graph.type(node.inputs[0]);
  const int64_t count = element_count(*data.shape) + element_count(*graph.type(node.inputs[2]).shape);
  return tensor_refusal({size_of(data.dtype) < 4 ? DType::Int32 : data.dtype, Shape{count}}, false, largest_block);
}

Refusal operator_refusal(const Graph& graph, const Node& node, size_t largest_block) {
  const Op& op = node.op;
  if (is_any<QuantizedBinary, QuantizedMean, Lookup>(op)) return {};
  if (is_any<QuantizedConv, QuantizedMatMul>(op)) {
    const ValueId scale = node.input(ProductOperand::WeightScale);
    if (scale != no_value && graph.constant(scale) == nullptr) return "the GPU needs constant scales of the weights";
  }
  if (only_reshapes(op) ||
      is_any<Transpose, Slice, Split, Expand, Concat, Tile, Pad, Gather, GatherElements, GatherNd, Where, Cumulative>(
          op))
    return {};
  const auto dtype = [&](size_t i) { return graph.type(node.inputs[i]).dtype; };
  if (const auto* scatter = op.as<ScatterNd>()) return scatter_refusal(graph, node, scatter->mode, largest_block);
  if (const auto* scatter = op.as<ScatterElements>()) return scatter_refusal(graph, node, scatter->mode, largest_block);
  if (const auto* unary = op.as<Unary>()) return unary_refusal(unary->kind);
  if (const auto* binary = op.as<Binary>()) return binary_refusal(binary->kind, dtype(0), dtype(1));
  if (const auto* cast = op.as<Cast>()) return unless(!cast->keep_bits, "the GPU kernels do not reinterpret bits");
  if (is_any<Conv, ConvTranspose, Pool, QuantizedConv, QuantizedAveragePool>(op)) return window_refusal(graph, node);
  if (is_any<MatMul, QuantizedMatMul>(op))
    return sum_refusal(sum_type(graph, node), graph.type(node.inputs[0]).dim(-1));
  if (is_any<Attention>(op)) return attention_refusal(graph, node, largest_block);
  if (is_any<Reduce, ArgReduce, Softmax, Norm>(op)) return lines_refusal(graph, node);
  if (is_any<Resize>(op)) {
    const std::vector<ResizeAxis> axes = resize_axes(graph, node);
    const auto is_plain = [&](const ResizeAxis& axis) {
      return axis.outside.empty() && (is_float(dtype(0)) ? axis.taps * axis.taps <= longest_sum : axis.taps == 1);
    };
    return unless(std::all_of(axes.begin(), axes.end(), is_plain),
                  "the GPU kernels resize with few taps and no extrapolation, and integers only to the nearest");
  }
  if (const auto* cell = op.as<Recurrent>()) {
    return unless(
        as_fused(cell->gate_activation) && as_fused(cell->candidate_activation) && as_fused(cell->output_activation),
        "the GPU's recurrent kernel lacks one of its activations");
  }
  if (const auto* quantize = op.as<Quantize>()) {
    return unless(quantize->block_size == 0 && dtype(0) == DType::Float32 && size_of(quantize->to) <= 2,
                  "the GPU kernel quantises only float32 to 8 or 16 bits, without blocks");
  }
  if (const auto* dequantize = op.as<Dequantize>())
    return unless(dequantize->block_size == 0, "the GPU kernel takes no blocks of scales");
  return format("there is no GPU kernel for {}", op.name());
}

}  // namespace

Refusal refusal_of(const Graph& graph, const Node& node, size_t largest_block) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == no_value || node.op.is_shape_operand(i)) continue;
    const bool may_be_empty = is_any<Concat>(node.op) || (is_any<Pad>(node.op) && i == 2);
    if (Refusal refusal = tensor_refusal(graph.type(node.inputs[i]), may_be_empty, largest_block)) return refusal;
  }
  for (const ValueId output : node.outputs) {
    if (Refusal refusal = tensor_refusal(graph.type(output), is_any<Split>(node.op), largest_block)) return refusal;
  }
  return operator_refusal(graph, node, largest_block);
}

}  // namespace plumb::gpu
