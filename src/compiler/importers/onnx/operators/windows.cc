#include "compiler/importers/onnx/operators/windows.h"

#include <algorithm>

#include "runtime/core/limits.h"

namespace plumb::onnx {
namespace {

Ints per_axis(OnnxNode& node, std::string_view name, size_t count, int64_t fallback) {
  Ints values = node.integers(name);
  if (values.empty()) values.assign(count, fallback);
  require(values.size() == count, "attribute '{}' must have {} entries, but is {}", name, count, values);
  return values;
}

size_t conv_spatial_rank(OnnxNode& node, Expr x, Expr filter) {
  const int rank = std::max(x.rank(), filter.rank());
  if (rank >= 0) {
    require(rank >= 3, "it needs a batch, channels and a spatial axis, but has {} and {}", x.type(), filter.type());
    return rank - 2;
  }
  const size_t listed = std::max({node.integers("kernel_shape").size(), node.integers("strides").size(),
                                  node.integers("dilations").size(), node.integers("pads").size() / 2});
  node.needs(listed > 0, "the rank of its inputs");
  return listed;
}

}  // namespace

Window read_window(OnnxNode& node, size_t spatial_rank) {
  require(0 < spatial_rank && spatial_rank <= limits::rank, "it cannot have {} spatial axes", spatial_rank);
  Window window{per_axis(node, "strides", spatial_rank, 1), per_axis(node, "dilations", spatial_rank, 1)};
  Ints pads = per_axis(node, "pads", 2 * spatial_rank, 0);
  const std::string_view auto_pad = node.text("auto_pad");
  if (!auto_pad.empty() && auto_pad != "NOTSET") {
    std::fill(pads.begin(), pads.end(), 0);
    window.padding = node.choice<Padding>(
        "auto_pad",
        {{"VALID", Padding::Explicit}, {"SAME_UPPER", Padding::SameUpper}, {"SAME_LOWER", Padding::SameLower}});
  }
  const auto middle = pads.begin() + static_cast<ptrdiff_t>(spatial_rank);
  window.pads_begin.assign(pads.begin(), middle);
  window.pads_end.assign(middle, pads.end());
  return window;
}

Conv read_conv(OnnxNode& node, Expr x, Expr filter) {
  const size_t spatial_rank = conv_spatial_rank(node, x, filter);
  const Ints kernel = per_axis(node, "kernel_shape", spatial_rank, unknown_dim);
  for (int axis = 0; axis < std::ssize(kernel); ++axis) {
    const int64_t taps = filter.dim(axis + 2);
    require(kernel[axis] == unknown_dim || taps == unknown_dim || kernel[axis] == taps,
            "kernel_shape {} does not fit the filter {}", kernel, filter.type());
  }
  return {read_window(node, spatial_rank), node.positive("group", 1)};
}

Pool read_pool(OnnxNode& node, PoolKind kind) {
  Pool pool{kind, node.integers("kernel_shape")};
  require(!pool.kernel.empty(), "attribute 'kernel_shape' is missing");
  pool.window = read_window(node, pool.kernel.size());
  pool.window.ceil_mode = node.flag("ceil_mode");
  pool.count_padding = kind == PoolKind::Average && node.flag("count_include_pad");
  return pool;
}

Expr per_channel(Expr vector, Expr x) { return vector.with_trailing_axes(x.axis_count(2)); }

}  // namespace plumb::onnx
