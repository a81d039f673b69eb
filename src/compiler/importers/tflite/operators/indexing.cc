#include <algorithm>
#include <limits>

#include "compiler/importers/formulas.h"
#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/core/limits.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/selection.h"

namespace plumb::tflite {
namespace {

Expr far_end(Expr near) { return near.constant(Tensor::scalar(INT64_MAX)); }

Results slice(const TfliteNode& node) {
  const Expr begin = node.indices(1);
  const Expr size = node.indices(2);
  return node.input(0).apply(Slice{}, {begin, where(size < 0, far_end(size), begin + size)});
}

/// Python's indexing: entry i of the three vectors is a range, an index, a new axis or an ellipsis, by bit i of a mask.
Results strided_slice(const TfliteNode& node) {
  enum { BeginMask, EndMask, EllipsisMask, NewAxisMask, ShrinkAxisMask, Offset };
  const Expr x = node.input(0);
  const Ints strides = node.constant_ints(3);
  const int64_t count = std::ssize(strides);
  require(count <= limits::rank, "it has {} strides", count);
  const auto is = [&](int mask, int64_t i) { return (node.options().integer(mask) >> i & 1) != 0; };
  int64_t indexed_axes = 0;
  for (int64_t i = 0; i < count; ++i) indexed_axes += is(EllipsisMask, i) || is(NewAxisMask, i) ? 0 : 1;

  Extents starts;
  Extents ends;
  Ints axes;
  Ints steps;
  Ints dropped;
  Ints added;
  for (int64_t i = 0, axis = 0; i < count; ++i) {
    if (is(EllipsisMask, i)) {
      axis += node.rank(0) - indexed_axes;
    } else if (is(NewAxisMask, i)) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
    } else if (!is(ShrinkAxisMask, i) && is(BeginMask, i) && is(EndMask, i) && strides[i] == 1) {
      ++axis;
    } else {
      const Expr begin = is(BeginMask, i) ? x.ints({strides[i] > 0 ? 0 : -1}) : node.indices(1).slice(0, i, i + 1);
      Expr end = node.indices(2).slice(0, i, i + 1);
      if (node.options().flag(Offset)) end = end + begin;
      if (is(EndMask, i)) end = x.ints({strides[i] > 0 ? INT64_MAX : INT64_MIN});
      if (is(ShrinkAxisMask, i)) {
        end = where(equal(begin, -1), far_end(x), begin + 1);
        dropped.push_back(axis);
      }
      starts.emplace_back(begin);
      ends.emplace_back(end);
      steps.push_back(is(ShrinkAxisMask, i) ? 1 : strides[i]);
      axes.push_back(axis++);
    }
  }
  if (axes.empty()) return x.unsqueeze(added);
  const Expr y = x.apply(Slice{}, {join(x.builder(), starts), join(x.builder(), ends), x.ints(axes), x.ints(steps)});
  return y.squeeze(dropped).unsqueeze(added);
}

/// Moves `count` axes that begin at `from` back to `to`.
Expr moved_back(Expr x, int rank, int64_t from, int64_t count, int64_t to) {
  Ints order = identity_permutation(rank);
  std::rotate(order.begin() + to, order.begin() + from, order.begin() + from + count);
  return x.transpose(order);
}

Results gather(const TfliteNode& node) {
  enum { Axis, BatchDims };
  int64_t batch = node.options().integer(BatchDims);
  if (batch == 0) return node.input(0).gather(node.options().integer(Axis), node.indices(1));
  const int rank = node.rank(0);
  const int index_rank = node.rank(1);
  const int axis = normalize_axis(node.options().integer(Axis), rank);
  if (batch < 0) batch += index_rank;
  require(batch >= 0 && batch <= axis && batch <= index_rank, "{} batch axes do not fit the inputs", batch);
  const Expr picked =
      moved_back(node.input(0), rank, axis, 1, batch).apply(GatherNd{batch}, {node.indices(1).unsqueeze({-1})});
  return moved_back(picked, static_cast<int>(rank - 1 + index_rank - batch), index_rank, axis - batch, batch);
}

Results gather_nd(const TfliteNode& node) { return node.input(0).apply(GatherNd{}, {node.indices(1)}); }

/// A quantised table stays so, and only the rows that are picked become floats.
Results embedding_lookup(const TfliteNode& node) {
  if (node.tensor(1).block_size > 0) return node.blocks(1).real().gather(0, node.indices(0));
  const Expr rows = node.input(1).gather(0, node.indices(0));
  const TensorDef& table = node.tensor(1);
  if (!table.is_quantized() || node.result().dtype() != DType::Float32) return rows;
  const Expr quantized = rows.apply(Cast{DType::Int8, true}).cast(DType::Float32);
  if (table.scales.size() == 1) return quantized * table.scales[0];
  const Expr scales = rows.constant(Tensor::from({std::ssize(table.scales)}, table.scales));
  return quantized * scales.gather(0, node.indices(0)).with_trailing_axes(node.rank(1) - 1);
}

Results one_hot(const TfliteNode& node) {
  const int rank = node.rank(0) + 1;
  const int axis = normalize_axis(node.options().integer(0), rank);
  const Expr positions = node.indices(1).iota().with_trailing_axes(rank - 1 - axis);
  return where(equal(node.indices(0).unsqueeze({axis}), positions), node.input(2), node.input(3));
}

Results where_true(const TfliteNode& node) { return node.input(0).apply(NonZero{}).transpose({1, 0}); }

Results scatter_nd(const TfliteNode& node) {
  const Expr updates = node.input(1);
  const ScatterNd op{updates.dtype() == DType::Bool ? ScatterMode::Replace : ScatterMode::Add};
  return updates.number(0).expand({node.indices(2)}).apply(op, {node.indices(0), updates});
}

Results sparse_to_dense(const TfliteNode& node) {
  const Expr indices = node.indices(0).view({-1, node.input(1).extent(0)});
  return node.input(3)
      .expand({node.indices(1)})
      .apply(ScatterNd{}, {indices, node.input(2).expand({indices.extent(0)})});
}

Expr segments(const TfliteNode& node, Expr count, ScatterMode mode, double empty) {
  const Expr x = node.input(0);
  // Negative ids land in a last segment, which is dropped.
  const Expr ids = maximum(node.indices(1), -1).unsqueeze({-1});
  const Expr all = x.number(empty).expand({count + 1, x.shape(node.rank(1))}).apply(ScatterNd{mode}, {ids, x});
  return all.slice(0, 0, -1);
}

Results segment_sum(const TfliteNode& node) {
  return segments(node, node.indices(1).reduce(ReduceKind::Max, {0}) + 1, ScatterMode::Add, 0);
}

template <ScatterMode mode>
Results unsorted_segments(const TfliteNode& node) {
  const bool is_real = node.input(0).dtype() == DType::Float32;
  const double highest = is_real ? double{std::numeric_limits<float>::max()} : double{INT32_MAX};
  const double lowest = is_real ? -highest : INT32_MIN;
  const double empty = mode == ScatterMode::Max   ? lowest
                       : mode == ScatterMode::Min ? highest
                       : mode == ScatterMode::Mul ? 1
                                                  : 0;
  return segments(node, node.indices(2), mode, empty);
}

Results dynamic_update_slice(const TfliteNode& node) {
  const Expr x = node.input(0);
  const Expr update = node.input(1);
  const Expr start = maximum(minimum(node.indices(2), x.shape() - update.shape()), 0);
  // Flat positions keep the start out of the shapes, so that one plan serves every start.
  Expr positions = x.constant(Tensor::scalar(int64_t{0}));
  for (int axis = 0; axis < node.rank(0); ++axis) {
    positions =
        (positions * x.extent(axis).as_scalar()).unsqueeze({-1}) + (update.extent(axis).iota() + start.at(0, axis));
  }
  return x.as_vector().apply(ScatterElements{}, {positions.as_vector(), update.as_vector()}).view({x.shape()});
}

Results reverse_sequence(const TfliteNode& node) {
  enum { SeqDim, BatchDim };
  const Expr x = node.input(0);
  const int rank = node.rank(0);
  const int along = normalize_axis(node.options().integer(SeqDim), rank);
  const Expr lengths =
      node.indices(1).with_trailing_axes(rank - 1 - normalize_axis(node.options().integer(BatchDim), rank));
  const Expr steps = x.extent(along).iota().with_trailing_axes(rank - 1 - along);
  return x.apply(GatherElements{along}, {where(steps < lengths, lengths - 1 - steps, steps).expand({x.shape()})});
}

Expr on_diagonal(Expr rows, Expr columns) { return equal(rows.iota().unsqueeze({1}), columns.iota()); }

Results matrix_diag(const TfliteNode& node) {
  const Expr x = node.input(0);
  return where(on_diagonal(x.extent(-1), x.extent(-1)), x.unsqueeze({-1}), x.number(0));
}

Results matrix_set_diag(const TfliteNode& node) {
  const Expr x = node.input(0);
  const Expr diagonal = node.input(1).pad(-1, 0, x.extent(-2) - node.input(1).extent(-1));
  return where(on_diagonal(x.extent(-2), x.extent(-1)), diagonal.unsqueeze({-1}), x);
}

Results bucketize(const TfliteNode& node) {
  const std::vector<float> boundaries = node.options().vector<float>(0);
  const Expr x = node.input(0).cast(DType::Float64).unsqueeze({-1});
  const Expr passed = x >= x.constant(Tensor::from({std::ssize(boundaries)}, boundaries)).cast(DType::Float64);
  return passed.cast(DType::Int32).reduce(ReduceKind::Sum, {-1}, false);
}

constexpr SourceOperator operators[] = {
    {"BUCKETIZE", bucketize},
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"GATHER", gather},
    {"GATHER_ND", gather_nd},
    {"MATRIX_DIAG", matrix_diag},
    {"MATRIX_SET_DIAG", matrix_set_diag},
    {"ONE_HOT", one_hot},
    {"REVERSE_SEQUENCE", reverse_sequence},
    {"SCATTER_ND", scatter_nd},
    {"SEGMENT_SUM", segment_sum},
    {"SLICE", slice},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"STRIDED_SLICE", strided_slice},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments<ScatterMode::Max>},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments<ScatterMode::Min>},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments<ScatterMode::Mul>},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments<ScatterMode::Add>},
    {"WHERE", where_true},
};

}  // namespace

Family indexing_operators() { return operators; }

}  // namespace plumb::tflite
