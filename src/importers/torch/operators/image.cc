#include <algorithm>
#include <cmath>

#include "importers/formulas.h"
#include "importers/torch/operator_table.h"
#include "ops/convolution.h"
#include "ops/pool.h"
#include "ops/sampling.h"

namespace plumb::torch {
namespace {

/// PyTorch's image operators also take one sample without a batch axis.
Exprs on_batch(Call& call, int spatial_rank, const Op& op, const Exprs& others = {}) {
  const Expr x = input_of(call);
  if (x.rank() != spatial_rank + 1) return x.apply_all(op, others);
  Exprs results = x.unsqueeze({0}).apply_all(op, others);
  for (Expr& result : results) result = result.squeeze({0});
  return results;
}

Window read_window(Call& call, int rank) {
  const std::string_view padding = call.text("padding");
  const Ints pads = padding.empty() ? call.per_axis("padding", rank, 0) : Ints(rank, 0);
  return {call.per_axis("stride", rank, 1),
          call.per_axis("dilation", rank, 1),
          pads,
          pads,
          padding == "same" ? Padding::SameUpper : Padding::Explicit,
          call.flag("ceil_mode")};
}

template <bool transposed>
Results convolution(Call& call) {
  const Exprs weights = {call.operand("weight"), call.optional("bias")};
  const int rank = weights[0].rank() - 2;
  require(rank > 0, "its weight {} has no spatial axes", weights[0].type());
  const Window window = read_window(call, rank);
  const int64_t groups = call.integer("groups", 1);
  const Ints extra = call.per_axis("output_padding", rank, 0);
  if (!call.flag("transposed", transposed)) return on_batch(call, rank, Conv{window, groups}, weights);
  return on_batch(call, rank, ConvTranspose{window, groups, Layout::ChannelsFirst, extra}, weights);
}

template <PoolKind kind, int rank>
Results pool(Call& call) {
  Pool op{kind, call.per_axis("kernel_size", rank), read_window(call, rank)};
  if (call.integers("stride").empty()) op.window.strides = op.kernel;
  op.count_padding = kind == PoolKind::Average && call.flag("count_include_pad", true);
  op.with_indices = call.wants(1);
  Exprs results = on_batch(call, rank, op);
  // PyTorch counts positions within each plane.
  if (op.with_indices) results[1] = results[1] % product(call.self().shape(-rank));
  if (call.has("divisor_override")) {
    supported_if(op.count_padding && !op.window.ceil_mode, "divisor_override needs windows of one size");
    results[0] = results[0] * (static_cast<double>(element_count(op.kernel)) / call.real("divisor_override"));
  }
  return results;
}

/// Bins of unequal sizes along one axis. The short ones repeat their last element, which an average weighs with 0.
Expr pooled_into_bins(Expr x, int axis, Expr bins, PoolKind kind) {
  const Expr extent = x.extent(axis);
  const Expr bin = bins.iota().unsqueeze({1});
  const Expr first = bin * extent / bins;
  const Expr end = ((bin + 1) * extent + bins - 1) / bins;
  const Expr places = first + (extent / bins + 2).iota();
  const Expr members = x.gather(axis, minimum(places, end - 1));
  if (kind == PoolKind::Max) return members.reduce(ReduceKind::Max, {axis + 1}, false);
  const Expr weights = (places < end).cast(x.dtype()) / (end - first).cast(x.dtype());
  return (members * weights.with_trailing_axes(x.rank() - 1 - axis)).reduce(ReduceKind::Sum, {axis + 1}, false);
}

template <PoolKind kind, int rank>
Results adaptive_pool(Call& call) {
  Expr x = call.self();
  const int first = x.rank() - rank;
  require(first > 0, "its input {} has too few axes", x.type());
  const Expr bins = call.extents("output_size").expand({rank});
  const Ints known = bins.known_ints().value_or(Ints(rank, unknown_dim));
  if (known == Ints(rank, 1)) {
    return x.apply(Reduce{kind == PoolKind::Max ? ReduceKind::Max : ReduceKind::Mean}, {x.axes_from(first)});
  }
  Pool even{kind, {}, Window::dense(rank)};
  for (int i = 0; i < rank; ++i) {
    const int64_t extent = x.dim(first + i);
    if (extent > 0 && known[i] > 0 && extent % known[i] == 0) even.kernel.push_back(extent / known[i]);
  }
  even.window.strides = even.kernel;
  if (even.kernel == Ints(rank, 1)) return x;
  if (even.kernel.size() == rank) return on_batch(call, rank, even);
  for (int i = 0; i < rank; ++i) x = pooled_into_bins(x, first + i, bins.slice(0, i, i + 1), kind);
  return x;
}

/// Empty unless every axis has one.
std::vector<double> scale_factors(Call& call) {
  std::vector<double> factors;
  if (call.has("scale_factors")) {
    for (const Argument& factor : call.get("scale_factors").items) {
      supported_if(!factor.is_named(), "its scale factors must be constants");
      factors.push_back(factor.real);
    }
  }
  for (const std::string_view key : {"scales", "scales_d", "scales_h", "scales_w"}) {
    if (call.has(key)) factors.push_back(call.real(key));
  }
  supported_if(factors.empty() || std::ssize(factors) == call.self().rank() - 2,
               "it needs a scale factor for every axis");
  return factors;
}

/// The pixel that each output takes, in PyTorch's float32 arithmetic, which decides the ties.
Ints nearest_pixels(int64_t input, int64_t output, double factor, bool exact) {
  const float step =
      factor > 0 ? static_cast<float>(1 / factor) : static_cast<float>(input) / static_cast<float>(output);
  Ints pixels(output);
  for (int64_t i = 0; i < output; ++i) {
    const float place = (static_cast<float>(i) + (exact ? 0.5F : 0)) * step;
    pixels[i] = static_cast<int64_t>(std::clamp(place, 0.0F, static_cast<float>(input - 1)));
  }
  return pixels;
}

/// `resized`, unless a tie falls differently there.
Expr with_pytorchs_ties(Expr x, Expr resized, const Resize& op, const Exprs& operands,
                        const std::vector<double>& factors) {
  constexpr int64_t longest = 1 << 20;
  Shape shape = {1, 1};
  for (const int64_t axis : op.axes) {
    shape.push_back(x.dim(axis));
    if (x.dim(axis) <= 0 || resized.dim(axis) <= 0 || std::max(x.dim(axis), resized.dim(axis)) > longest)
      return resized;
  }
  const auto tensor = [&](Expr operand) {
    return operand ? x.builder().graph().constant(operand.id())->tensor() : Tensor();
  };
  const std::vector<ResizeAxis> axes = op.resolve(shape, {}, tensor(operands[1]), tensor(operands[2]));
  std::vector<Ints> wanted;
  bool agrees = true;
  for (const int64_t axis : op.axes) {
    wanted.push_back(nearest_pixels(x.dim(axis), resized.dim(axis), factors.empty() ? 0 : factors[axis - 2],
                                    op.coordinates != ResizeCoordinates::Asymmetric));
    agrees = agrees && wanted.back() == axes[axis].indices;
  }
  if (agrees) return resized;
  for (const int64_t axis : op.axes) x = x.gather(axis, x.ints(wanted[axis - 2]));
  return x;
}

Expr resized(Call& call, Resize op) {
  const Expr x = call.self();
  require(x.rank() > 2, "its input {} has no spatial axes", x.type());
  for (int axis = 2; axis < x.rank(); ++axis) op.axes.push_back(axis);
  if (call.flag("align_corners")) op.coordinates = ResizeCoordinates::AlignCorners;
  const std::vector<double> factors = scale_factors(call);
  const Expr sizes = call.has("output_size") ? call.extents("output_size") : Expr();
  const std::vector<float> scales(factors.begin(), factors.end());
  const Exprs operands =
      factors.empty() ? Exprs{{}, {}, sizes} : Exprs{{}, x.constant(Tensor::from({std::ssize(scales)}, scales)), {}};
  const Expr y = x.apply(op, operands);
  const bool is_fixed = !factors.empty() || sizes.is_constant();
  return op.mode == ResizeMode::Nearest && is_fixed ? with_pytorchs_ties(x, y, op, operands, factors) : y;
}

template <ResizeCoordinates coordinates>
Results nearest(Call& call) {
  return resized(call, {ResizeMode::Nearest, coordinates, ResizeRounding::Floor});
}

template <ResizeMode mode>
Results interpolate(Call& call) {
  return resized(call, {mode});
}

template <ResizeMode mode>
Results antialiased(Call& call) {
  supported_if(!call.flag("align_corners"), "antialiasing with align_corners is not supported");
  return resized(call, {.mode = mode, .cubic_coefficient = -0.5, .exclude_outside = true, .antialias = true});
}

Results grid_sample(Call& call) {
  const int64_t mode = call.integer("interpolation_mode");
  const int64_t padding = call.integer("padding_mode");
  const GridSample op{mode == 0   ? ResizeMode::Linear
                      : mode == 1 ? ResizeMode::Nearest
                                  : ResizeMode::Cubic,
                      padding == 0   ? GridPadding::Zeros
                      : padding == 1 ? GridPadding::Border
                                     : GridPadding::Reflection,
                      call.flag("align_corners")};
  return call.self().apply(op, {call.operand("grid")});
}

Results roi_align(Call& call) {
  const RoiAlign op{call.integer("pooled_height"),
                    call.integer("pooled_width"),
                    std::max<int64_t>(call.integer("sampling_ratio"), 0),
                    call.real("spatial_scale"),
                    false,
                    call.flag("aligned")};
  const Expr rois = call.operand("rois");
  return call.self().apply(op, {rois.slice(1, 1, 5), rois.at(1, 0).cast(DType::Int64)});
}

Results affine_grid_generator(Call& call) {
  const Expr size = call.extents("size");
  require(size.dim(0) == 4 || size.dim(0) == 5, "it must have 2 or 3 spatial axes");
  return affine_grid(call.self().widened(), size.slice(0, 2, INT64_MAX), size.dim(0) - 2, call.flag("align_corners"));
}

constexpr SourceOperator operators[] = {
    {"aten._adaptive_avg_pool2d", adaptive_pool<PoolKind::Average, 2>},
    {"aten._adaptive_avg_pool3d", adaptive_pool<PoolKind::Average, 3>},
    {"aten._upsample_bicubic2d_aa", antialiased<ResizeMode::Cubic>},
    {"aten._upsample_bilinear2d_aa", antialiased<ResizeMode::Linear>},
    {"aten._upsample_nearest_exact1d", nearest<ResizeCoordinates::TfHalfPixelForNearest>},
    {"aten._upsample_nearest_exact2d", nearest<ResizeCoordinates::TfHalfPixelForNearest>},
    {"aten._upsample_nearest_exact3d", nearest<ResizeCoordinates::TfHalfPixelForNearest>},
    {"aten.adaptive_avg_pool1d", adaptive_pool<PoolKind::Average, 1>},
    {"aten.adaptive_avg_pool2d", adaptive_pool<PoolKind::Average, 2>},
    {"aten.adaptive_avg_pool3d", adaptive_pool<PoolKind::Average, 3>},
    {"aten.adaptive_max_pool1d", adaptive_pool<PoolKind::Max, 1>},
    {"aten.adaptive_max_pool2d", adaptive_pool<PoolKind::Max, 2>},
    {"aten.adaptive_max_pool3d", adaptive_pool<PoolKind::Max, 3>},
    {"aten.affine_grid_generator", affine_grid_generator},
    {"aten.avg_pool1d", pool<PoolKind::Average, 1>},
    {"aten.avg_pool2d", pool<PoolKind::Average, 2>},
    {"aten.avg_pool3d", pool<PoolKind::Average, 3>},
    {"aten.conv1d", convolution<false>},
    {"aten.conv2d", convolution<false>},
    {"aten.conv3d", convolution<false>},
    {"aten.conv_transpose1d", convolution<true>},
    {"aten.conv_transpose2d", convolution<true>},
    {"aten.conv_transpose3d", convolution<true>},
    {"aten.convolution", convolution<false>},
    {"aten.grid_sampler", grid_sample},
    {"aten.grid_sampler_2d", grid_sample},
    {"aten.grid_sampler_3d", grid_sample},
    {"aten.max_pool1d", pool<PoolKind::Max, 1>},
    {"aten.max_pool1d_with_indices", pool<PoolKind::Max, 1>},
    {"aten.max_pool2d", pool<PoolKind::Max, 2>},
    {"aten.max_pool2d_with_indices", pool<PoolKind::Max, 2>},
    {"aten.max_pool3d", pool<PoolKind::Max, 3>},
    {"aten.max_pool3d_with_indices", pool<PoolKind::Max, 3>},
    {"aten.upsample_bicubic2d", interpolate<ResizeMode::Cubic>},
    {"aten.upsample_bilinear2d", interpolate<ResizeMode::Linear>},
    {"aten.upsample_linear1d", interpolate<ResizeMode::Linear>},
    {"aten.upsample_nearest1d", nearest<ResizeCoordinates::Asymmetric>},
    {"aten.upsample_nearest2d", nearest<ResizeCoordinates::Asymmetric>},
    {"aten.upsample_nearest3d", nearest<ResizeCoordinates::Asymmetric>},
    {"aten.upsample_trilinear3d", interpolate<ResizeMode::Linear>},
    {"torchvision.roi_align", roi_align},
};

}  // namespace

Family image_operators() { return operators; }

}  // namespace plumb::torch
