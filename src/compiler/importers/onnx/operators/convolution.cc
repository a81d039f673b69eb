#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/activation.h"
#include "compiler/importers/onnx/operators/windows.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"

namespace plumb::onnx {
namespace {

Expr convolve(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr filter = node.weight(1);
  return x.apply(read_conv(node, x, filter), {filter, node.weight(2)});
}

Results conv(OnnxNode& node) { return convolve(node); }

Results fused_conv(OnnxNode& node) {
  const Expr sum = plus(convolve(node), node.optional(3));
  return fused_activation(sum, node.text("activation"), node.reals("activation_params"));
}

Results conv_transpose(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr filter = node.weight(1);
  const Conv plain = read_conv(node, x, filter);
  ConvTranspose op{plain.window, plain.groups, plain.layout, node.integers("output_padding"),
                   node.integers("output_shape")};
  // Some exporters also list the batch and the channels.
  if (std::ssize(op.output_shape) == op.window.spatial_rank() + 2) {
    op.output_shape.erase(op.output_shape.begin(), op.output_shape.begin() + 2);
  }
  return x.apply(op, {filter, node.weight(2)});
}

Results causal_conv_with_state(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr filter = node.weight(1);
  const int64_t channels = std::max(filter.dim(0), x.dim(1));
  node.needs(channels >= 0, "the number of channels");
  Conv op{Window::dense(1), channels};
  op.window.dilations = {node.positive("dilation", 1)};
  const Expr history = (filter.extent(2) - 1) * op.window.dilations[0];
  const Expr padded = node.has(3) ? concat({node.input(3), x}, 2) : x.pad(2, history, 0);

  // One more sample keeps the window inside an input of length 0.
  op.window.pads_end = {x.dim(2) > 0 ? 0 : 1};
  const Expr bias = node.weight(2);
  Expr y = padded.widened().apply(op, {filter.widened(), bias ? bias.widened() : bias});
  if (x.dim(2) <= 0) y = y.slice(2, 0, -1);
  if (node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) y = y.unary(UnaryKind::Silu);
  return {y.cast(x.dtype()), padded.slice(2, x.extent(2), INT64_MAX)};
}

Expr window_count(const Window& window, int axis, Expr padded_extent, Expr taps) {
  return (padded_extent - (taps - 1) * window.dilations[axis] - 1) / window.strides[axis] + 1;
}

Results col2im(OnnxNode& node) {
  const Expr columns = node.input(0);
  const Expr image = node.shape_input(1);
  const Expr block = node.shape_input(2);
  node.needs(image.known_size() >= 0, "the number of spatial axes");
  const Window window = read_window(node, image.known_size());
  const Expr padded = image + node.ints(window.pads_begin) + node.ints(window.pads_end);

  Expr targets = padded.number(0);
  for (int axis = 0; axis < window.spatial_rank(); ++axis) {
    const Expr extent = padded.at(0, axis);
    const Expr taps = block.at(0, axis);
    targets = targets * extent + tap_positions(window, axis, taps, window_count(window, axis, extent, taps));
  }
  const Expr planes = join(node.builder(), {columns.extent(0), columns.extent(1) / product(block)});
  const Expr updates = columns.view({planes, product(block) * columns.extent(2)});
  const Expr sums =
      columns.number(0)
          .expand({planes, product(padded)})
          .apply(ScatterElements{2, ScatterMode::Add}, {targets.as_vector().expand({updates.shape()}), updates})
          .view({planes, padded});
  const Expr starts = node.ints(window.pads_begin);
  return sums.apply(Slice{}, {starts, starts + image, sums.axes_from(2)});
}

Results deform_conv(OnnxNode& node) {
  constexpr int most_spatial_axes = 3;
  const Expr x = node.input(0).widened();
  const Expr filter = node.weight(1).widened();
  const Expr offsets = node.input(2).widened();
  const Conv conv = read_conv(node, x, filter);
  const int rank = conv.window.spatial_rank();
  if (rank > most_spatial_axes) fail(ErrorCode::Unsupported, "{} spatial axes are not supported", rank);
  const int64_t offset_groups = node.positive("offset_group", 1);
  const Expr mask = node.has(4) ? node.input(4).widened() : Expr();
  const Expr y = deformable_conv(x, filter, offsets, mask, conv, offset_groups);
  return (node.has(3) ? y + per_channel(node.weight(3).widened(), y) : y).cast(node.input(0).dtype());
}

constexpr SourceOperator operators[] = {
    {"CausalConvWithState", 27, causal_conv_with_state},
    {"Col2Im", 18, col2im},
    {"Conv", 1, conv},
    {"ConvTranspose", 1, conv_transpose},
    {"DeformConv", 19, deform_conv},
    {"com.microsoft.FusedConv", 1, fused_conv},
};

}  // namespace

Family convolution_operators() { return operators; }

}  // namespace plumb::onnx
