// Operators that find values by their order or by a table.

#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/selection.h"

namespace plumb::torch {
namespace {

Expr count_along_last(Expr flags) { return flags.cast(DType::Int64).reduce(ReduceKind::Sum, {-1}, false); }

/// Both in a type that holds either.
std::pair<Expr, Expr> comparable(Expr a, Expr b) {
  if (a.dtype() == b.dtype()) return {a, b};
  const DType dtype = is_float(a.dtype()) || is_float(b.dtype()) ? DType::Float64 : DType::Int64;
  return {a.cast(dtype), b.cast(dtype)};
}

Expr place_among(Call& call, Expr values, Expr sorted) {
  call.ignore({"out_int32"});
  const bool after_equals = call.text("side", call.flag("right") ? "right" : "left") == "right";
  const auto [x, bounds] = comparable(values.unsqueeze({-1}), sorted.rank() > 1 ? sorted.unsqueeze({-2}) : sorted);
  // Counted from above, a NaN comes last.
  return sorted.extent(-1).as_scalar() - count_along_last(after_equals ? bounds > x : bounds >= x);
}

Results bucketize(Call& call) { return place_among(call, call.self(), call.value("boundaries")); }
Results searchsorted(Call& call) { return place_among(call, call.value("self"), call.value("sorted_sequence")); }

Results isin(Call& call) {
  call.ignore({"assume_unique"});
  const auto [x, members] = comparable(call.self().unsqueeze({-1}), call.scope().value(call.positional(1)).as_vector());
  const Expr matches = count_along_last(equal(x, members));
  return call.flag("invert") ? equal(matches, 0) : matches > 0;
}

/// The k-th smallest values and their indices.
Exprs ranked(Expr x, int64_t axis, Expr k, bool keep_dims) {
  Exprs found = x.apply_all(TopK{axis, false}, {k});
  for (Expr& part : found) part = keep_dims ? part.slice(axis, -1, INT64_MAX) : part.at(axis, -1);
  return found;
}

Results kthvalue(Call& call) {
  return ranked(call.self(), call.axis("dim", -1), call.extents("k"), call.flag("keepdim"));
}

Results median(Call& call) {
  const Expr x = call.has("dim") ? call.self() : call.self().as_vector();
  const int axis = call.axis("dim", 0);
  const bool keeps = call.flag("keepdim");
  Exprs found = ranked(x, axis, (x.extent(axis) + 1) / 2, keeps);
  if (!is_float(x.dtype())) return found;
  // One NaN makes the median NaN.
  const Expr nans = where(x.unary(UnaryKind::IsNan), x, x.number(0));
  return Exprs{found[0] + nans.reduce(ReduceKind::Sum, {axis}, keeps), found[1]};
}

Results take_along_dim(Call& call) {
  const Expr x = call.self();
  const Expr indices = call.value("indices");
  if (!call.has("dim")) return x.as_vector().gather(0, indices.as_vector());
  const int axis = call.axis("dim");
  const auto stretched = [&](Expr a, Expr b) { return a.expand({b.shape(0, axis), 1, b.shape(axis + 1)}); };
  return stretched(x, indices).apply(GatherElements{axis}, {stretched(indices, x)});
}

Results index_fill(Call& call) {
  const Expr x = call.self();
  const int axis = call.axis("dim");
  const Expr chosen = call.value("index").as_vector() % x.extent(axis);
  const Expr is_chosen = count_along_last(equal(x.extent(axis).iota().unsqueeze({1}), chosen)) > 0;
  return where(is_chosen.with_trailing_axes(x.rank() - 1 - axis), call.operand("value"), x);
}

Results masked_scatter(Call& call) {
  const Expr x = call.self().expand({call.value("mask").shape()});
  const Expr mask = call.value("mask").expand({x.shape()});
  const Expr taken = mask.cast(DType::Int64).as_vector().apply(Cumulative{}, {call.ints({0}).as_scalar()});
  return where(mask, call.operand("source").as_vector().pad(0, 1, 0).gather(0, taken).view({x.shape()}), x);
}

Results embedding_bag(Call& call) {
  enum Mode { Sum, Mean };
  call.ignore({"scale_grad_by_freq", "sparse"});
  const int64_t mode = call.integer("mode", Sum);
  supported_if(mode <= Mean && call.integer("padding_idx", -1) < 0,
               "only sums and means without padding are supported");
  const Expr indices = call.value("indices").as_vector();
  Expr bounds = call.value("offsets").cast(DType::Int64);
  if (!call.flag("include_last_offset")) bounds = concat({bounds, indices.extent(0)}, 0);
  Expr rows = call.self().gather(0, indices);
  if (call.has("per_sample_weights")) rows = rows * call.operand("per_sample_weights").view({-1, 1});
  const Expr ends = bounds.slice(0, 1, INT64_MAX);
  const Expr bags = count_along_last(ends <= indices.extent(0).iota().unsqueeze({1})).unsqueeze({1});
  // A last bag takes what lies past the last offset.
  const Expr zeros = rows.number(0).expand({bounds.extent(0), rows.extent(1)});
  const Expr sums = zeros.apply(ScatterNd{ScatterMode::Add}, {bags, rows}).slice(0, 0, -1);
  return mode == Sum ? sums : sums / maximum(ends - bounds.slice(0, 0, -1), 1).cast(sums.dtype()).unsqueeze({1});
}

Results unique(Call& call) {
  call.ignore({"sorted", "return_inverse", "return_counts"});
  const Exprs found = call.self().as_vector().apply_all(Unique{});
  return Exprs{found[0], call.wants(1) ? found[2].view({call.self().shape()}) : Expr(),
               call.wants(2) ? found[3] : Expr()};
}

constexpr SourceOperator operators[] = {
    {"aten._embedding_bag", embedding_bag},
    {"aten._embedding_bag_forward_only", embedding_bag},
    {"aten._unique2", unique},
    {"aten.bucketize", bucketize},
    {"aten.embedding_bag", embedding_bag},
    {"aten.index_fill", index_fill},
    {"aten.isin", isin},
    {"aten.kthvalue", kthvalue},
    {"aten.masked_scatter", masked_scatter},
    {"aten.median", median},
    {"aten.searchsorted", searchsorted},
    {"aten.take_along_dim", take_along_dim},
};

}  // namespace

Family lookup_operators() { return operators; }

}  // namespace plumb::torch
