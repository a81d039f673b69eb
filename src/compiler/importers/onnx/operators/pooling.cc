#include <utility>

#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/windows.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"

namespace plumb::onnx {
namespace {

Results average_pool(OnnxNode& node) { return node.apply(read_pool(node, PoolKind::Average)); }

/// Positions in the flattened `x`, as they are with the first spatial axis varying fastest.
Expr to_column_major(Expr indices, Expr x, int spatial_rank) {
  Expr rest = indices;
  Expr within_plane = indices.number(0);
  for (int axis = spatial_rank + 1; axis >= 2; --axis) {
    within_plane = within_plane * x.extent(axis) + rest % x.extent(axis);
    rest = rest / x.extent(axis);
  }
  return rest * product(x.shape(2)) + within_plane;
}

Results max_pool(OnnxNode& node) {
  Pool pool = read_pool(node, PoolKind::Max);
  pool.with_indices = node.wants(1);
  Exprs results = node.apply(pool);
  if (node.flag("storage_order") && pool.with_indices) {
    results[1] = to_column_major(results[1], node.input(0), pool.window.spatial_rank());
  }
  return results;
}

/// It is a float in opset 1.
double exponent_of_norm(OnnxNode& node) {
  const double p = node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.positive("p", 2));
  require(p > 0, "attribute 'p' must be positive, but is {}", p);
  return p;
}

/// Sums the powers in each window, by convolving each plane with ones.
Results lp_pool(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  const Pool pool = read_pool(node, PoolKind::Max);
  const double p = exponent_of_norm(node);
  const Expr planes = power(x.unary(UnaryKind::Abs), p).view({x.extent(0) * x.extent(1), 1, x.shape(2)});
  // A convolution has no ceil_mode, so it gets room for one more window and is then cut to the pool's size.
  Window window = pool.window;
  const bool overhangs = std::exchange(window.ceil_mode, false) && window.padding == Padding::Explicit;
  for (int axis = 0; overhangs && axis < window.spatial_rank(); ++axis) {
    window.pads_end[axis] = checked_add(window.pads_end[axis], checked_add(window.strides[axis], -1));
  }
  Expr sums = planes.apply(Conv{window}, {x.number(1).expand({1, 1, node.ints(pool.kernel)})});
  if (overhangs) {
    const Expr ends = x.apply(pool).shape(2);
    sums = sums.apply(Slice{}, {ends * 0, ends, sums.axes_from(2)});
  }
  return power(sums, 1 / p).view({x.shape(0, 2), sums.shape(2)}).cast(node.input(0).dtype());
}

template <ReduceKind kind>
Results global_pool(OnnxNode& node) {
  const Expr x = node.input(0);
  return x.apply(Reduce{kind}, {x.axes_from(2)});
}

Results global_lp_pool(OnnxNode& node) {
  const Expr x = node.input(0);
  const double p = exponent_of_norm(node);
  const Expr sums = power(x.widened().unary(UnaryKind::Abs), p).apply(Reduce{ReduceKind::Sum}, {x.axes_from(2)});
  return power(sums, 1 / p).cast(x.dtype());
}

Results max_unpool(OnnxNode& node) {
  const Expr x = node.input(0);
  const Pool pool = read_pool(node, PoolKind::Max);
  const Window& window = pool.window;
  const Expr spatial = (x.shape(2) - 1) * node.ints(window.strides) + node.ints(pool.kernel) -
                       node.ints(window.pads_begin) - node.ints(window.pads_end);
  const Expr shape = node.has(2) ? node.shape_input(2) : concat({x.shape(0, 2), spatial}, 0);
  const Expr zeros = x.number(0).expand({product(shape)});
  return zeros.apply(ScatterElements{}, {node.input(1).as_vector(), x.as_vector()}).view({shape});
}

Results max_roi_pool(OnnxNode& node) {
  const Ints bins = node.integers("pooled_shape");
  require(bins.size() == 2 && bins[0] > 0 && bins[1] > 0, "pooled_shape must be two sizes, but is {}", bins);
  return plumb::max_roi_pool(node.input(0), node.input(1).widened(), bins, node.real("spatial_scale", 1));
}

Results channels_last_max_pool(OnnxNode& node) {
  Pool pool = read_pool(node, PoolKind::Max);
  pool.layout = Layout::ChannelsLast;
  return node.apply(pool);
}

// ONNX Runtime also puts the pools of an int8 model into its blocked layout. Unlike its convolutions, they mean the
// same for any size of block.

Binding blocked(Expr image) {
  Binding binding = image;
  binding.kind = Binding::Kind::Blocked;
  return binding;
}

Expr blocked_input(OnnxNode& node) {
  const Binding binding = node.binding(0);
  if (binding.kind != Binding::Kind::Blocked) fail(ErrorCode::Unsupported, "{}", for_one_processor);
  return binding.values[0];
}

Results reorder_input(OnnxNode& node) {
  return blocked(node.flag("channels_last") ? node.input(0).transpose({0, 3, 1, 2}) : node.input(0));
}

Results reorder_output(OnnxNode& node) {
  const Expr x = blocked_input(node).slice(1, 0, node.positive("channels"));
  return node.flag("channels_last") ? x.transpose({0, 2, 3, 1}) : x;
}

template <PoolKind kind>
Results blocked_pool(OnnxNode& node) {
  node.ignore("storage_order");  // It concerns the indices, which this version does not give.
  return blocked(blocked_input(node).apply(read_pool(node, kind)));
}

template <ReduceKind kind>
Results blocked_global_pool(OnnxNode& node) {
  return blocked(blocked_input(node).reduce(kind, {2, 3}));
}

constexpr SourceOperator operators[] = {
    {"AveragePool", 1, average_pool},
    {"GlobalAveragePool", 1, global_pool<ReduceKind::Mean>},
    {"GlobalLpPool", 1, global_lp_pool},
    {"GlobalMaxPool", 1, global_pool<ReduceKind::Max>},
    {"LpPool", 1, lp_pool},
    {"MaxPool", 1, max_pool},
    {"MaxRoiPool", 1, max_roi_pool},
    {"MaxUnpool", 9, max_unpool},
    {"com.microsoft.NhwcMaxPool", 1, channels_last_max_pool},
    {"com.microsoft.nchwc.AveragePool", 1, blocked_pool<PoolKind::Average>},
    {"com.microsoft.nchwc.GlobalAveragePool", 1, blocked_global_pool<ReduceKind::Mean>},
    {"com.microsoft.nchwc.GlobalMaxPool", 1, blocked_global_pool<ReduceKind::Max>},
    {"com.microsoft.nchwc.MaxPool", 1, blocked_pool<PoolKind::Max>},
    {"com.microsoft.nchwc.ReorderInput", 1, reorder_input},
    {"com.microsoft.nchwc.ReorderOutput", 1, reorder_output},
};

}  // namespace

Family pooling_operators() { return operators; }

}  // namespace plumb::onnx
