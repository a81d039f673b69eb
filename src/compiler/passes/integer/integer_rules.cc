#include <algorithm>
#include <limits>

#include "compiler/passes/integer/quantized_values.h"
#include "compiler/passes/rules/rules.h"
#include "compiler/passes/rules/windows.h"
#include "runtime/core/convert.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reduce.h"

namespace plumb::passes {
namespace {

/// How many nodes a Quantize looks back through.
constexpr int longest_chain = 8;

ValueId with_first_input(Rewriter& graph, NodeOf<Op> node, ValueId first, ValueId output) {
  const Node copy = *graph.graph().producer(node.output());
  ValueIds inputs = copy.inputs;
  inputs[0] = first;
  const auto position = std::find(copy.outputs.begin(), copy.outputs.end(), output) - copy.outputs.begin();
  return graph.add_node(copy.op, std::move(inputs))[position];
}

/// Moves or selects quantised values rather than their real values.
Replacement select_quantized(Rewriter& graph, NodeId id) {
  const NodeOf<Op> node(graph.graph(), id);
  std::optional<QuantizedValues> x = only_selects(*node) ? quantized_behind(graph, node.input(0)) : std::nullopt;
  if (!x) return std::nullopt;
  x->value = with_first_input(graph, node, x->value, node.output());
  return add_dequantize(graph, *x);
}

/// As `select_quantized`, for weights with a scale per channel.
Replacement transpose_quantized(Rewriter& graph, NodeOf<Transpose> node) {
  const NodeOf<Dequantize> source = graph.producer<Dequantize>(node.input(0));
  if (!source || source->block_size != 0 || !graph.is_constant(source.input(0)) ||
      graph.type(source.input(1)).rank() != 1 || graph.type(source.input(1)).dim(0) <= 1) {
    return std::nullopt;
  }
  const int rank = graph.rank(source.input(0));
  const Ints permutation = node->resolve(rank);
  const Dequantize moved{inverse_permutation(permutation)[normalize_axis(source->axis, rank)]};
  return add_dequantize(graph, moved,
                        {graph.transpose(source.input(0), permutation), source.input(1), source.input(2)});
}

Replacement pad_quantized(Rewriter& graph, NodeOf<Pad> node) {
  std::optional<QuantizedValues> x = quantized_behind(graph, node.input(0));
  if (!x || node->mode != PadMode::Constant) return std::nullopt;
  if (node.input(2) != no_value) {
    const std::optional<Tensor> fill = known_reals(graph, node.input(2), 1);
    if (!fill || (fill->size() == 1 && to_doubles(*fill)[0] != 0)) return std::nullopt;
  }
  const ValueId zero = graph.scalar(graph.dtype(x->value), static_cast<double>(x->quantization.zero_point));
  x->value = graph.add(*node, {x->value, node.input(1), zero, node.input(3)});
  return add_dequantize(graph, *x);
}

Replacement concat_quantized(Rewriter& graph, NodeOf<Concat> node) {
  const std::optional<QuantizedValues> first = quantized_behind(graph, node.input(0));
  ValueIds parts;
  for (const ValueId input : node.inputs()) {
    const std::optional<QuantizedValues> part = quantized_behind(graph, input);
    if (!first || !part || part->quantization != first->quantization ||
        graph.dtype(part->value) != graph.dtype(first->value)) {
      return std::nullopt;
    }
    parts.push_back(part->value);
  }
  return first ? Replacement(add_dequantize(graph, {graph.add(*node, parts), first->quantization})) : std::nullopt;
}

Replacement as_quantized(Rewriter& graph, ValueId real, const QuantizedResult& to, int depth);

Replacement as_clamped(Rewriter& graph, NodeOf<Unary> node, QuantizedResult to, int depth) {
  if (node->kind != UnaryKind::Relu && node->kind != UnaryKind::Clip) return std::nullopt;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::array ends = {Tensor::from<float>({2}, {-infinity, infinity})};
  const Ints bounds = to_ints(quantize_tensor(Op(*node).evaluate(ends)[0], to));
  to.low = bounds[0];
  to.high = bounds[1];
  return to.low <= to.high ? as_quantized(graph, node.input(0), to, depth + 1) : std::nullopt;
}

Replacement as_arithmetic(Rewriter& graph, NodeOf<Binary> node, const QuantizedResult& to) {
  const std::optional<QuantizedValues> a = quantized_behind(graph, node.input(0));
  const std::optional<QuantizedValues> b = quantized_behind(graph, node.input(1));
  const BinaryKind kind = node->kind;
  if (!a || !b || (kind != BinaryKind::Add && kind != BinaryKind::Sub && kind != BinaryKind::Mul)) return std::nullopt;
  return graph.add(QuantizedBinary{kind, a->quantization, b->quantization, to}, {a->value, b->value});
}

Replacement as_average(Rewriter& graph, NodeOf<Op> node, const QuantizedResult& to) {
  const std::optional<QuantizedValues> x = quantized_behind(graph, node.input(0));
  if (!x) return std::nullopt;
  if (const auto* pool = node->as<Pool>(); pool != nullptr && pool->kind == PoolKind::Average) {
    return graph.add(QuantizedAveragePool{*pool, x->quantization, to}, {x->value});
  }
  const auto* reduce = node->as<Reduce>();
  // The sum of more quantised values than this could leave int32.
  const Type type = graph.type(x->value);
  const Type result = graph.type(node.output());
  const bool overflows =
      type.is_static() && result.is_static() && element_count(*type.shape) >> 23 > element_count(*result.shape);
  if (reduce == nullptr || reduce->kind != ReduceKind::Mean || overflows) return std::nullopt;
  return graph.add(QuantizedMean{reduce->keep_dims, x->quantization, to}, {x->value, node.input(1)});
}

/// Each part takes the scale of the whole, so that the parts are joined as quantised values.
Replacement as_joined(Rewriter& graph, NodeOf<Concat> node, const QuantizedResult& to, int depth) {
  ValueIds parts = node.inputs();
  if (to.highest() - to.lowest() < 255) return std::nullopt;
  const ValueId scale = graph.scalar(DType::Float32, to.quantization.scale);
  const ValueId zero_point = graph.scalar(to.dtype, static_cast<double>(to.quantization.zero_point));
  for (ValueId& part : parts) {
    const Replacement quantized = as_quantized(graph, part, to, depth + 1);
    part = quantized ? *quantized : graph.add(Quantize{to.dtype}, {part, scale, zero_point});
  }
  return graph.add(*node, parts);
}

/// Computes `real` as quantised values of `to` with integer operators. It adds nothing if it cannot.
Replacement as_quantized(Rewriter& graph, ValueId real, const QuantizedResult& to, int depth) {
  const NodeOf<Op> node = graph.fusable<Op>(real);
  if (node && node->as<Unary>() != nullptr && depth < longest_chain) {
    if (const Replacement clamped = as_clamped(graph, graph.producer<Unary>(real), to, depth)) return clamped;
  }
  if (const Replacement table = as_table(graph, real, to)) return table;
  if (const NodeOf<Op> split = graph.producer<Op>(real); split && split->as<Split>() != nullptr) {
    std::optional<QuantizedValues> x = quantized_behind(graph, split.input(0));
    if (!x) return std::nullopt;
    x->value = with_first_input(graph, split, x->value, real);
    return as_table(graph, add_dequantize(graph, *x), to);
  }
  if (!node || depth >= longest_chain) return std::nullopt;
  if (const Replacement product = as_requantized_product(graph, real, to)) return product;
  if (const NodeOf<Binary> binary = graph.producer<Binary>(real)) return as_arithmetic(graph, binary, to);
  if (const NodeOf<Concat> concat = graph.producer<Concat>(real)) return as_joined(graph, concat, to, depth);
  if (!only_selects(*node)) return as_average(graph, node, to);
  const Replacement quantized = as_quantized(graph, node.input(0), to, depth + 1);
  return quantized ? Replacement(with_first_input(graph, node, *quantized, real)) : std::nullopt;
}

Replacement quantize_in_integers(Rewriter& graph, NodeOf<Quantize> node) {
  const std::optional<QuantizedResult> to = result_of(graph, node);
  return to ? as_quantized(graph, node.input(0), *to, 0) : std::nullopt;
}

/// A convolution's own padding holds the zero point already.
Replacement pad_into_convolution(Rewriter& graph, NodeOf<QuantizedConv> node) {
  const NodeOf<Pad> pad = graph.fusable<Pad>(node.input(0));
  const std::optional<Window> window =
      window_with_border(graph, pad, node->conv.window, node->conv.layout, static_cast<double>(node->input.zero_point));
  if (!window || node.input(ProductOperand::InputZeroPoint) != no_value) return std::nullopt;
  QuantizedConv wider = *node;
  wider.conv.window = *window;
  ValueIds inputs = node.inputs();
  inputs[0] = pad.input(0);
  return graph.add(wider, inputs);
}

}  // namespace

Rules integer_rules() {
  return {on<Conv, integer_convolution>,      on<MatMul, integer_matmul>,
          on<Quantize, quantize_in_integers>, select_quantized,
          on<Transpose, transpose_quantized>, on<Pad, pad_quantized>,
          on<Concat, concat_quantized>,       on<QuantizedConv, pad_into_convolution>};
}

Rules leftover_integer_rules() { return {on<QuantizedConv, depthwise_in_float>}; }

}  // namespace plumb::passes
