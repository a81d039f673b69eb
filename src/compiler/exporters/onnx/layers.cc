#include <algorithm>

#include "compiler/exporters/onnx/graph_writer.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/window_rules.h"

namespace plumb::onnx_export {
namespace {

bool all_are(const Ints& values, int64_t wanted) {
  return std::all_of(values.begin(), values.end(), [&](int64_t value) { return value == wanted; });
}

/// Runtimes differ over automatic padding, so it is spelled out where the sizes are known.
Attributes window_attributes(Window window, const std::vector<WindowAxis>& resolved) {
  if (window.padding != Padding::Explicit && !resolved.empty()) {
    for (size_t i = 0; i < resolved.size(); ++i) {
      window.pads_begin[i] = resolved[i].pad_begin;
      window.pads_end[i] = resolved[i].pad_end;
    }
    window.padding = Padding::Explicit;
  }
  Attributes attributes = {{"strides", window.strides}};
  if (!all_are(window.dilations, 1)) attributes.push_back({"dilations", window.dilations});
  if (window.padding != Padding::Explicit) {
    attributes.push_back({"auto_pad", window.padding == Padding::SameUpper ? "SAME_UPPER" : "SAME_LOWER"});
  } else {
    window.pads_begin.insert(window.pads_begin.end(), window.pads_end.begin(), window.pads_end.end());
    attributes.push_back({"pads", window.pads_begin});
  }
  return attributes;
}

/// Empty unless the image's and the kernel's sizes are known.
std::vector<WindowAxis> resolve(const Window& window, const Type& x, Layout layout, const Shape& kernel) {
  if (!x.shape || kernel.empty() || !is_static(kernel) || !is_static(spatial_extents(*x.shape, layout))) return {};
  return window.resolve(spatial_extents(*x.shape, layout), kernel);
}

Shape kernel_of(const Type& filter) {
  return filter.shape ? Shape(filter.shape->begin() + 2, filter.shape->end()) : Shape();
}

/// Applies an operator of ONNX, where the channels come first, to an image in `layout`.
Id apply_channels_first(GraphWriter& out, std::string_view op, Ids inputs, Attributes attributes, const Window& window,
                        Layout layout) {
  const Ints permutation = layout_permutation(window.spatial_rank() + 2, layout, Layout::ChannelsFirst);
  inputs[0] = out.transpose(inputs[0], permutation);
  return out.transpose(out.add(op, std::move(inputs), std::move(attributes)), inverse_permutation(permutation));
}

Id convolution(GraphWriter& out, const Conv& op, std::string_view name, Ids inputs) {
  if (op.window.ceil_mode) fail_as_inexpressible("a convolution that rounds its size up");
  const Shape kernel = kernel_of(out.type(1));
  Attributes attributes = window_attributes(op.window, resolve(op.window, out.type(0), op.layout, kernel));
  attributes.push_back({"group", op.groups});
  if (!kernel.empty() && is_static(kernel)) attributes.push_back({"kernel_shape", kernel});
  return apply_channels_first(out, name, std::move(inputs), attributes, op.window, op.layout);
}

Id transposed_convolution(GraphWriter& out, const ConvTranspose& op) {
  Attributes attributes = window_attributes(op.window, {});
  attributes.push_back({"group", op.groups});
  if (!op.output_padding.empty()) attributes.push_back({"output_padding", op.output_padding});
  if (!op.output_shape.empty()) attributes.push_back({"output_shape", op.output_shape});
  return apply_channels_first(out, "ConvTranspose", out.inputs(), attributes, op.window, op.layout);
}

/// Whether rounding up would add a window that starts past the input. ONNX's shape rule counts it before opset 22.
bool drops_last_window(const WindowAxis& axis) {
  return (axis.output - 1) * axis.stride + window_reach(axis) < axis.input + axis.pad_begin + axis.pad_end;
}

Ids pool(GraphWriter& out, const Pool& op) {
  const std::vector<WindowAxis> axes = resolve(op.window, out.type(0), op.layout, op.kernel);
  const bool rounds_up = op.window.ceil_mode && op.window.padding == Padding::Explicit;
  if (rounds_up && std::any_of(axes.begin(), axes.end(), drops_last_window)) out.need_opset(22);
  Attributes attributes = window_attributes(op.window, axes);
  attributes.push_back({"kernel_shape", op.kernel});
  attributes.push_back({"ceil_mode", flag(rounds_up)});
  if (op.with_indices) {
    if (op.layout == Layout::ChannelsLast) fail_as_inexpressible("the indices of channels-last pooling");
    return out.add_node("MaxPool", out.inputs(), 2, attributes);
  }
  if (op.kind == PoolKind::Average) {
    if (!all_are(op.window.dilations, 1)) out.need_opset(19);
    attributes.push_back({"count_include_pad", flag(op.count_padding)});
  }
  return {apply_channels_first(out, op.kind == PoolKind::Max ? "MaxPool" : "AveragePool", out.inputs(), attributes,
                               op.window, op.layout)};
}

Id matrix_product(GraphWriter& out) {
  const auto a = out.transposed(out.input(0));
  const auto b = out.transposed(out.input(1));
  if (out.type(0).rank() == 2 && out.type(1).rank() == 2 && is_float(out.type(0).dtype) && (out.has(2) || a || b)) {
    return out.add("Gemm", {a ? a->first : out.input(0), b ? b->first : out.input(1), out.input(2)},
                   {{"transA", flag(a.has_value())}, {"transB", flag(b.has_value())}});
  }
  const Id product = out.add("MatMul", {out.input(0), out.input(1)});
  return out.has(2) ? out.add("Add", {product, out.input(2)}) : product;
}

/// Fusing attention widens the queries and keys to the mask's batch. ONNX's Add broadcasts by itself.
Id before_widening(GraphWriter& out, size_t i) {
  const Node* node = out.graph().producer(out.node().input(i));
  const bool is_widening = node != nullptr && node->op.as<Expand>() != nullptr && out.has(3) &&
                           out.graph().value(node->outputs[0]).sources.empty() &&
                           out.graph().type(node->input(0)).rank() == out.type(i).rank();
  return is_widening ? out.id_of(node->input(0)) : out.input(i);
}

Id attention(GraphWriter& out, const Attention& op) {
  const int rank = out.type(1).rank();
  Id scores = left_out;
  if (rank < 0) {
    scores = out.add("Einsum", {out.input(0), out.input(1)}, {{"equation", "...qd,...kd->...qk"}});
  } else {
    Ints swap = identity_permutation(rank);
    std::swap(swap[rank - 2], swap[rank - 1]);
    scores = out.add("MatMul", {before_widening(out, 0), out.transpose(before_widening(out, 1), swap)});
  }
  if (op.scale != 1) scores = out.add("Mul", {scores, out.number(op.scale)});
  if (out.has(3)) scores = out.add("Add", {scores, out.input(3)});
  return out.add("MatMul", {out.add("Softmax", {scores}, {{"axis", int64_t{-1}}}), out.input(2)});
}

/// The operands of ConvInteger and MatMulInteger.
template <class Product>
Ids integer_operands(GraphWriter& out, const Product& op) {
  const Id zero_point = out.has(ProductOperand::InputZeroPoint)
                            ? out.single_input(ProductOperand::InputZeroPoint, out.type(0).dtype)
                            : out.number(static_cast<double>(op.input.zero_point));
  return {out.input(0), out.input(1), zero_point, out.input(ProductOperand::WeightZeroPoint)};
}

Id with_integer_bias(GraphWriter& out, Id sums, int axes_after_channels) {
  if (!out.has(ProductOperand::Bias)) return sums;
  Ints shape(axes_after_channels + 1, 1);
  shape[0] = -1;
  return out.add("Add", {sums, out.add("Reshape", {out.input(ProductOperand::Bias), out.ints(shape)})});
}

}  // namespace

std::optional<Ids> write_layer(GraphWriter& out, const Op& op) {
  if (const auto* it = op.as<Conv>()) {
    if (!is_float(out.type(0).dtype)) fail_as_inexpressible("a convolution of wide integers");
    return Ids{convolution(out, *it, "Conv", out.inputs())};
  }
  if (const auto* it = op.as<ConvTranspose>()) return Ids{transposed_convolution(out, *it)};
  if (const auto* it = op.as<Pool>()) return pool(out, *it);
  if (const auto* it = op.as<Attention>()) return Ids{attention(out, *it)};
  if (op.as<MatMul>() != nullptr) return Ids{matrix_product(out)};
  // Of the integer operators, only those that give their sums are left by now.
  if (const auto* it = op.as<QuantizedConv>()) {
    const Id sums = convolution(out, it->conv, "ConvInteger", integer_operands(out, *it));
    return Ids{
        with_integer_bias(out, sums, it->conv.layout == Layout::ChannelsFirst ? it->conv.window.spatial_rank() : 0)};
  }
  if (const auto* it = op.as<QuantizedMatMul>()) {
    return Ids{with_integer_bias(out, out.add("MatMulInteger", integer_operands(out, *it)), 0)};
  }
  return std::nullopt;
}

}  // namespace plumb::onnx_export
