#include <algorithm>

#include "compiler/importers/formulas.h"
#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/sampling.h"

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
  call.ignore({"benchmark", "deterministic", "allow_tf32"});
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

/// Bins of unequal sizes along one axis. The short ones repeat their last element, which an average leaves out.
Expr pooled_into_bins(Expr x, int axis, Expr bins, PoolKind kind) {
  const Expr extent = x.extent(axis);
  const Expr bin = bins.iota().unsqueeze({1});
  const Expr first = bin * extent / bins;
  const Expr end = ((bin + 1) * extent + bins - 1) / bins;
  const Expr places = first + (extent / bins + 2).iota();
  const Expr members = x.gather(axis, minimum(places, end - 1));
  if (kind == PoolKind::Max) return members.reduce(ReduceKind::Max, {axis + 1}, false);
  const int trailing = x.rank() - 1 - axis;
  const Expr terms = where((places < end).with_trailing_axes(trailing), members, x.number(0)).widened();
  const Expr counts = (end - first).as_vector().cast(terms.dtype()).with_trailing_axes(trailing);
  return terms.reduce(ReduceKind::Sum, {axis + 1}, false) / counts;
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

Results roi_pool(Call& call) {
  return max_roi_pool(call.self(), call.operand("rois"), {call.integer("pooled_height"), call.integer("pooled_width")},
                      call.real("spatial_scale"));
}

Results deform_conv(Call& call) {
  const auto pair = [&](std::string_view stem) {
    return Ints{call.integer(format("{}_h", stem)), call.integer(format("{}_w", stem))};
  };
  const Conv conv{{pair("stride"), pair("dilation"), pair("pad"), pair("pad")}, call.integer("groups")};
  const auto operand = [&](std::string_view key) { return call.value(key).widened(); };
  const Expr mask = operand("mask");
  const Expr y = deformable_conv(call.self().widened(), operand("weight"), operand("offset"),
                                 call.flag("use_mask") ? mask : Expr(), conv, call.integer("offset_groups"));
  return y + operand("bias").with_trailing_axes(2);
}

constexpr SourceOperator operators[] = {
    {"aten._adaptive_avg_pool2d", adaptive_pool<PoolKind::Average, 2>},
    {"aten._adaptive_avg_pool3d", adaptive_pool<PoolKind::Average, 3>},
    {"aten._convolution", convolution<false>},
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
    {"torchvision.deform_conv2d", deform_conv},
    {"torchvision.roi_align", roi_align},
    {"torchvision.roi_pool", roi_pool},
};

}  // namespace

Family image_operators() { return operators; }

}  // namespace plumb::torch
