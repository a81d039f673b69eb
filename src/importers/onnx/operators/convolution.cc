#include "importers/onnx/operator_table.h"
#include "importers/onnx/operators/activation.h"
#include "importers/onnx/operators/windows.h"
#include "ops/indexing.h"
#include "ops/movement.h"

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

/// Where each tap of each window lies along one spatial axis, counted from the start of the padding. The result
/// broadcasts over [taps..., windows...].
Expr tap_positions(const Window& window, int axis, Expr taps, Expr windows) {
  const int rank = window.spatial_rank();
  return (taps.iota() * window.dilations[axis]).with_trailing_axes(2 * rank - 1 - axis) +
         (windows.iota() * window.strides[axis]).with_trailing_axes(rank - 1 - axis);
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

/// Interpolates `planes` [N, G, C, pixels] at `points` [N, G, 1, count], one tensor for each of the `extents`.
/// What lies outside the image is zero.
Expr sample_linearly(Expr planes, const Exprs& points, const Exprs& extents) {
  Expr sum;
  for (int corner = 0; corner < 1 << points.size(); ++corner) {
    Expr weight = planes.number(1);
    Expr pixel = extents[0].number(0);
    for (size_t axis = 0; axis < points.size(); ++axis) {
      const Expr near = points[axis].unary(UnaryKind::Floor) + ((corner >> axis) & 1);
      const Expr index = near.cast(DType::Int64);
      const Expr clamped = minimum(maximum(index, 0), extents[axis] - 1);
      weight = weight * where(equal(index, clamped), 1 - (points[axis] - near).unary(UnaryKind::Abs), near.number(0));
      pixel = pixel * extents[axis] + clamped;
    }
    sum = plus(planes.apply(GatherElements{3}, {pixel.expand({1, 1, planes.extent(2), 1})}) * weight, sum);
  }
  return sum;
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
  const Expr batch = x.extent(0);
  const Expr taps = product(filter.shape(2));
  const Expr windows = product(offsets.shape(2));

  const Expr shifts = offsets.view({batch, offset_groups, taps, rank, windows});
  Exprs points;
  Exprs extents;
  for (int axis = 0; axis < rank; ++axis) {
    const Expr regular = tap_positions(conv.window, axis, filter.extent(axis + 2), offsets.extent(axis + 2)) -
                         conv.window.pads_begin[axis];
    const Expr grid = regular.expand({filter.shape(2), offsets.shape(2)}).view({taps, windows}).cast(x.dtype());
    points.push_back((shifts.at(3, axis) + grid).view({batch, offset_groups, 1, taps * windows}));
    extents.push_back(x.extent(axis + 2));
  }
  const Expr planes = x.view({batch, offset_groups, x.extent(1) / offset_groups, product(x.shape(2))});
  Expr columns = sample_linearly(planes, points, extents);
  if (node.has(4)) columns = columns * node.input(4).widened().view({batch, offset_groups, 1, taps * windows});

  const Expr depth = filter.extent(1) * taps;
  const Expr y = matmul(filter.view({conv.groups, filter.extent(0) / conv.groups, depth}),
                        columns.view({batch, conv.groups, depth, windows}))
                     .view({batch, filter.extent(0), offsets.shape(2)});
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
