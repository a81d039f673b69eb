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

/// Sums the powers in each window, by convolving each plane with ones.
Results lp_pool(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  const Pool pool = read_pool(node, PoolKind::Max);
  const auto p = static_cast<double>(node.positive("p", 2));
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
  const auto p = static_cast<double>(node.positive("p", 2));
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

constexpr SourceOperator operators[] = {
    {"AveragePool", 7, average_pool},
    {"GlobalAveragePool", 1, global_pool<ReduceKind::Mean>},
    {"GlobalLpPool", 2, global_lp_pool},
    {"GlobalMaxPool", 1, global_pool<ReduceKind::Max>},
    {"LpPool", 2, lp_pool},
    {"MaxPool", 1, max_pool},
    {"MaxRoiPool", 1, max_roi_pool},
    {"MaxUnpool", 9, max_unpool},
};

}  // namespace

Family pooling_operators() { return operators; }

}  // namespace plumb::onnx
