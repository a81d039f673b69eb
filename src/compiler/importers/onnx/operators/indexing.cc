#include "runtime/ops/indexing.h"

#include "compiler/importers/onnx/operator_table.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb::onnx {
namespace {

Results gather(OnnxNode& node) { return node.apply(Gather{node.integer("axis", 0)}); }
Results gather_elements(OnnxNode& node) { return node.apply(GatherElements{node.integer("axis", 0)}); }
Results gather_nd(OnnxNode& node) { return node.apply(GatherNd{node.integer("batch_dims", 0)}); }

template <class Scatter>
Expr scatter(OnnxNode& node, Scatter op) {
  const Expr data = node.input(0);
  const Expr indices = node.input(1);
  const Expr updates = node.input(2);
  if (node.text("reduction") == "mean") {
    op.mode = ScatterMode::Add;
    const DType sum_type = size_of(data.dtype()) == 8 ? data.dtype()
                           : is_float(data.dtype())   ? DType::Float32
                                                      : DType::Int64;
    const auto ones = [&](Expr like) { return node.scalar(sum_type, 1).expand({like.shape()}); };
    const Expr counts = ones(data).apply(op, {indices, ones(updates)});
    Expr sums = data.cast(sum_type).apply(op, {indices, updates.cast(sum_type)});
    if (is_integer(sum_type)) sums = sums - sums % counts;  // So that the mean is rounded down.
    return (sums / counts).cast(data.dtype());
  }
  op.mode = node.choice<ScatterMode>("reduction", {{"none", ScatterMode::Replace},
                                                   {"add", ScatterMode::Add},
                                                   {"mul", ScatterMode::Mul},
                                                   {"max", ScatterMode::Max},
                                                   {"min", ScatterMode::Min}});
  return data.apply(op, {indices, updates});
}

Results scatter_elements(OnnxNode& node) { return scatter(node, ScatterElements{node.integer("axis", 0)}); }
Results scatter_nd(OnnxNode& node) { return scatter(node, ScatterNd{}); }

/// How many axes of `x` follow `axis`.
Extent axes_after(Expr x, int64_t axis) {
  if (axis < 0) return -(axis + 1);
  return x.axis_count() - axis - 1;
}

Results tensor_scatter(OnnxNode& node) {
  const Expr cache = node.input(0);
  const Expr update = node.input(1);
  const int64_t axis = node.integer("axis", -2);
  Expr positions = update.extent(axis).iota().with_trailing_axes(axes_after(cache, axis));
  if (node.has(2)) positions = positions + node.input(2).with_trailing_axes(axes_after(cache, 0));
  if (node.choice<bool>("mode", {{"linear", false}, {"circular", true}})) positions = positions % cache.extent(axis);
  return cache.apply(ScatterElements{axis}, {positions.expand({update.shape()}), update});
}

Results reverse_sequence(OnnxNode& node) {
  const Expr x = node.input(0);
  const int64_t time_axis = node.integer("time_axis", 0);
  const int64_t batch_axis = node.integer("batch_axis", 1);
  require((time_axis == 0 && batch_axis == 1) || (time_axis == 1 && batch_axis == 0),
          "time_axis and batch_axis must be 0 and 1, in either order");
  const Expr steps = x.extent(time_axis).iota().unsqueeze({batch_axis});
  const Expr lengths = node.input(1).unsqueeze({time_axis});
  const Expr sources = where(steps < lengths, lengths - 1 - steps, steps).with_trailing_axes(axes_after(x, 1));
  return x.apply(GatherElements{time_axis}, {sources.expand({x.shape()})});
}

Results one_hot(OnnxNode& node) {
  const int64_t axis = node.integer("axis", -1);
  const Expr depth = node.shape_input(1).cast(DType::Int64).as_scalar();
  Expr indices = node.input(0).cast(DType::Int64).unsqueeze({axis});
  indices = where(indices < 0, indices + depth, indices);
  const Expr values = node.input(2);
  const Expr hot = equal(indices, depth.iota().with_trailing_axes(axes_after(indices, axis)));
  return where(hot, values.at(0, 1), values.at(0, 0));
}

Results hardmax(OnnxNode& node) {
  const Expr x = node.input(0);
  const auto mark_first_maximum = [](Expr values, int64_t axis) {
    const Expr positions = values.extent(axis).iota().with_trailing_axes(axes_after(values, axis));
    return equal(values.apply(ArgReduce{axis}), positions).cast(values.dtype());
  };
  if (node.opset() >= 13) return mark_first_maximum(x, node.integer("axis", -1));
  return mark_first_maximum(x.apply(Flatten{node.integer("axis", 1)}), 1).view({x.shape()});
}

Results trilu(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr rows = x.extent(-2);
  const Expr columns = x.extent(-1);
  // Only the comparison has the matrix's size, and in int32 it fills vectors.
  const Expr k = node.has(1) ? minimum(maximum(node.input(1).as_scalar(), 0 - rows), columns) : rows.number(0);
  const Expr diagonal = (rows.iota() + k).cast(DType::Int32).unsqueeze({1});
  const Expr column = columns.iota().cast(DType::Int32);
  return where(node.flag("upper", true) ? column >= diagonal : column <= diagonal, x, x.number(0));
}

Results compress(OnnxNode& node) {
  const Expr x = node.has_attribute("axis") ? node.input(0) : node.input(0).as_vector();
  return x.gather(node.integer("axis", 0), node.input(1).apply(NonZero{}).squeeze({0}));
}

Results top_k(OnnxNode& node) {
  node.ignore("sorted");  // Sorted is one of the orders that are allowed without it.
  const Expr k = node.opset() < 10 ? node.ints({node.integer("k")}) : node.shape_input(1);
  return node.input(0).apply_all(TopK{node.integer("axis", -1), node.flag("largest", true)}, {k});
}

Results unique(OnnxNode& node) {
  const Expr x = node.has_attribute("axis") ? node.input(0) : node.input(0).as_vector();
  return x.apply_all(Unique{node.integer("axis", 0), node.flag("sorted", true)});
}

Results non_max_suppression(OnnxNode& node) { return node.apply(NonMaxSuppression{node.flag("center_point_box")}); }

constexpr SourceOperator operators[] = {
    {"Compress", 9, compress},
    {"Gather", 1, gather},
    {"GatherElements", 11, gather_elements},
    {"GatherND", 11, gather_nd},
    {"Hardmax", 1, hardmax},
    {"NonMaxSuppression", 10, non_max_suppression},
    {"NonZero", 9, direct<NonZero>},
    {"OneHot", 9, one_hot},
    {"ReverseSequence", 10, reverse_sequence},
    {"Scatter", 9, scatter_elements},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_nd},
    {"TensorScatter", 24, tensor_scatter},
    {"TopK", 1, top_k},
    {"Trilu", 14, trilu},
    {"Unique", 11, unique},
    {"com.microsoft.GatherND", 1, gather_nd},
    {"com.microsoft.Trilu", 1, trilu},
};

}  // namespace

Family indexing_operators() { return operators; }

}  // namespace plumb::onnx
