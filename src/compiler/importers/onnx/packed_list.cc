#include "compiler/importers/onnx/packed_list.h"

#include "runtime/ops/indexing.h"

namespace plumb::onnx {
namespace {

Expr sum_of(Expr vector) { return vector.reduce(ReduceKind::Sum, {0}); }
Expr running_sum(Expr vector) { return vector.apply(Cumulative{}, {vector.number(0)}); }

/// Matrices of `rows` rows and the given `widths` lie one after the other. Gives the place of each element of the
/// matrix that joins them side by side.
Expr places_in_list(Expr widths, Expr rows) {
  const Expr ends = running_sum(widths);
  const Expr total = sum_of(widths);
  const Expr ended = widths.number(0)
                         .expand({total + 1})
                         .apply(ScatterElements{0, ScatterMode::Add}, {ends, ends.number(1).expand({ends.shape()})});
  const Expr owner = running_sum(ended).slice(0, 0, -1);
  const Expr start = (ends - widths).gather(0, owner);
  return start * rows + rows.iota().unsqueeze({1}) * widths.gather(0, owner) + (total.iota() - start);
}

PackedList pack_pieces(const Binding& pieces) {
  const Expr x = pieces.values[0];
  const Expr offsets = pieces.values[1];
  if (x.rank() < 1) fail(ErrorCode::Unsupported, "the rank of the sequence's tensors must be known before the run");
  const int axis = normalize_axis(pieces.axis, x.rank());
  const Expr starts = offsets.slice(0, 0, -1);
  const Expr widths = offsets.slice(0, 1, INT64_MAX) - starts;
  const Expr before = x.shape(0, axis).expand({widths.extent(0), axis});
  const Expr after = x.shape(axis + 1).expand({widths.extent(0), x.rank() - axis - 1});
  const Expr shapes =
      pieces.drops_axis ? concat({before, after}, 1) : concat({before, widths.unsqueeze({1}), after}, 1);
  const Expr outer = product(x.shape(0, axis));
  const Expr inner = product(x.shape(axis + 1));
  PackedList list{x.as_vector(), shapes.as_vector(), widths * outer * inner, x.rank() - (pieces.drops_axis ? 1 : 0)};
  if (outer.known_scalar() == 1) return list;
  const Expr places = places_in_list(widths * inner, outer).as_vector();
  list.elements = list.elements.apply(ScatterElements{}, {places, list.elements});
  return list;
}

}  // namespace

int common_rank(int a, int b) {
  if (a >= 0 && b >= 0 && a != b)
    fail(ErrorCode::Unsupported, "a sequence whose length depends on the run must hold tensors of one rank");
  return std::max(a, b);
}

PackedList PackedList::of(Builder& builder, const Binding& sequence) {
  const Exprs& values = sequence.values;
  if (sequence.kind == Binding::Kind::Packed) return {values[0], values[1], values[2], sequence.packed_rank};
  if (sequence.kind == Binding::Kind::Pieces) return pack_pieces(sequence);
  require(sequence.kind == Binding::Kind::List, "a tensor stands where a sequence is needed");
  if (values.empty()) {
    const Expr none(builder, builder.ints({}));
    return {none.cast(sequence.empty_dtype), none, none};
  }
  Exprs columns[3];
  int rank = -1;
  for (const Expr& value : values) {
    const Exprs fields = of(value).binding().values;
    for (size_t i = 0; i < fields.size(); ++i) columns[i].push_back(fields[i]);
    rank = common_rank(rank, value.rank());
  }
  return {concat(columns[0], 0), concat(columns[1], 0), concat(columns[2], 0), rank};
}

PackedList PackedList::of(Expr tensor) {
  return {tensor.as_vector(), tensor.shape(), product(tensor.shape()), tensor.rank()};
}

Binding PackedList::binding() const {
  Binding binding;
  binding.kind = Binding::Kind::Packed;
  binding.values = {elements, extents, sizes};
  binding.packed_rank = rank;
  return binding;
}

Expr PackedList::shapes() const {
  return extents.view({length(), rank >= 0 ? Extent(rank) : Extent(extents.extent(0) / maximum(length(), 1))});
}

Expr PackedList::at(Expr position) const {
  const Expr end = running_sum(sizes).gather(0, position);
  const Expr shape = shapes().gather(0, position);
  return elements.slice(0, end - sizes.gather(0, position), end).view({rank > 0 ? shape.reshape({rank}) : shape});
}

PackedList PackedList::part(const Extent& start, const Extent& end) const {
  return {elements.slice(0, sum_of(sizes.slice(0, 0, start)), sum_of(sizes.slice(0, 0, end))),
          shapes().slice(0, start, end).as_vector(), sizes.slice(0, start, end), rank};
}

PackedList PackedList::followed_by(const PackedList& other) const {
  return {concat({elements, other.elements}, 0), concat({extents, other.extents}, 0), concat({sizes, other.sizes}, 0),
          common_rank(rank, other.rank)};
}

Expr PackedList::stacked() const {
  const Expr shape = shapes().at(0, 0);
  return elements.view({length(), rank > 0 ? shape.reshape({rank}) : shape});
}

Expr PackedList::concatenated(int64_t axis) const {
  if (rank < 0) fail(ErrorCode::Unsupported, "the rank of the sequence's tensors must be known before the run");
  const int at = normalize_axis(axis, rank);
  const Expr first = shapes().at(0, 0).reshape({rank});
  const Expr outer = product(first.slice(0, 0, at));
  const Expr joined = at == 0 ? elements : elements.gather(0, places_in_list(sizes / maximum(outer, 1), outer));
  const Expr shape =
      join(elements.builder(), {first.slice(0, 0, at), sum_of(shapes().at(1, at)), first.slice(0, at + 1, INT64_MAX)});
  return joined.view({shape.reshape({rank})});
}

}  // namespace plumb::onnx
