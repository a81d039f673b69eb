#include "compiler/importers/torch/operators/indexing.h"

#include <algorithm>

#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb::torch {
namespace {

Results slice(Call& call) {
  const Expr start = call.extent("start", 0);
  const Expr end = call.extent("end", INT64_MAX);
  const int64_t step = call.integer("step", 1);
  const int axis = call.axis("dim", 0);
  if (start.known_scalar() == 0 && end.known_ints() == Ints{INT64_MAX} && step == 1) return call.self();
  return call.self().slice(axis, start, end, step);
}

Results narrow(Call& call) {
  const int axis = call.axis("dim");
  const Expr start = call.extents("start");
  const Expr first = where(start < 0, start + call.self().extent(axis), start);
  return call.self().slice(axis, first, first + call.extents("length"));
}

Results select(Call& call) { return call.self().gather(call.axis("dim"), call.value("index")); }
Results slice_scatter(Call& call) { return with_slice(call, call.operand("src")); }
Results select_scatter(Call& call) { return with_selected(call, call.operand("src")); }

Results embedding(Call& call) {
  call.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});
  return call.self().gather(0, call.value("indices"));
}

Results index_select(Call& call) { return call.self().gather(call.axis("dim"), call.value("index").as_vector()); }

Results gather(Call& call) {
  call.ignore({"sparse_grad"});
  return call.self().apply(GatherElements{call.axis("dim")}, {call.value("index")});
}

Results diagonal(Call& call) {
  return diagonal_of(call.self(), call.axis("dim1", 0), call.axis("dim2", 1), call.integer("offset", 0));
}

Exprs coordinates_of(Expr mask) {
  const Expr table = mask.apply(NonZero{});
  Exprs rows;
  for (int axis = 0; axis < mask.rank(); ++axis) rows.push_back(table.at(0, axis));
  return rows;
}

/// NumPy's advanced indexing: the indices broadcast together, and their axes replace the indexed ones. If those are
/// not adjacent, the new axes come first.
class AdvancedIndex {
 public:
  explicit AdvancedIndex(Call& call) : x_(call.self()) {
    int64_t axis = 0;
    for (const Expr index : call.values(call.get("indices"))) {
      const bool is_mask = index && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
      for (const Expr part : is_mask ? coordinates_of(index) : Exprs{index}) {
        if (part) {
          indices_.push_back(part.cast(DType::Int64));
          order_.push_back(axis);
        }
        ++axis;
      }
    }
    require(!indices_.empty() && axis <= x_.rank(), "{} indices do not fit {}", axis, x_.type());
    place_ = order_.back() - order_.front() + 1 == std::ssize(order_) ? order_.front() : 0;
    for (const int64_t other : identity_permutation(x_.rank())) {
      if (std::count(order_.begin(), order_.end(), other) == 0) order_.push_back(other);
    }
  }

  Expr read() const {
    if (indices_.size() == 1) return x_.gather(order_[0], indices_[0]);
    const Expr table = tuples();
    return x_.transpose(order_).apply(GatherNd{}, {table}).transpose(to_place(table));
  }

  Expr written(Expr values, ScatterMode mode) const {
    const Expr table = tuples();
    const Expr x = x_.transpose(order_);
    const Ints placed = to_place(table);
    while (values.rank() > std::ssize(placed)) values = values.squeeze({0});
    while (values.rank() < std::ssize(placed)) values = values.unsqueeze({0});
    values = values.transpose(inverse_permutation(placed)).expand({table.shape(0, -1), x.shape(std::ssize(indices_))});
    return x.apply(ScatterNd{mode}, {table, values}).transpose(inverse_permutation(order_));
  }

 private:
  Expr tuples() const {
    Expr whole = indices_[0];
    for (size_t i = 1; i < indices_.size(); ++i) whole = whole.expand({indices_[i].shape()});
    Exprs columns;
    for (const Expr index : indices_) columns.push_back(index.expand({whole.shape()}));
    return stack(columns, -1);
  }

  /// Moves the axes of the indices from the front to their place.
  Ints to_place(Expr table) const {
    const int count = table.rank() - 1;
    supported_if(count >= 0, "the rank of its indices must be known");
    Ints order = identity_permutation(count + x_.rank() - static_cast<int>(indices_.size()));
    std::rotate(order.begin(), order.begin() + count, order.begin() + count + place_);
    return order;
  }

  Expr x_;
  Exprs indices_;
  Ints order_;  ///< The indexed axes, and then the others.
  int64_t place_ = 0;
};

Results index(Call& call) { return AdvancedIndex(call).read(); }

Results index_put(Call& call) {
  const Expr values = call.operand("values");
  const bool accumulates = call.flag("accumulate");
  const Exprs indices = call.values(call.get("indices"));
  // One value under a mask needs no size that depends on the data.
  if (!accumulates && values.known_size() == 1 && indices.size() == 1 && indices[0] &&
      indices[0].dtype() == DType::Bool) {
    return where(indices[0].with_trailing_axes(call.self().rank() - indices[0].rank()), values.as_scalar(),
                 call.self());
  }
  return AdvancedIndex(call).written(values, accumulates ? ScatterMode::Add : ScatterMode::Replace);
}

Expr scattered(Call& call, ScatterMode mode, Expr x, Expr updates) {
  const Expr index = call.value("index");
  if (updates.rank() == 0) updates = updates.expand({index.shape()});
  for (int axis = 0; axis < index.rank(); ++axis) {
    if (index.dim(axis) < 0 || updates.dim(axis) != index.dim(axis))
      updates = updates.slice(axis, 0, index.extent(axis));
  }
  const ScatterElements op{call.axis("dim"), mode};
  if (call.flag("include_self", true)) return x.apply(op, {index, updates});
  supported_if(mode != ScatterMode::Mul, "a product without include_self is not supported");
  // A maximum or minimum may start from any of its own terms.
  const Expr start = mode == ScatterMode::Add ? updates.number(0).expand({index.shape()}) : updates;
  return x.apply(ScatterElements{op.axis}, {index, start}).apply(op, {index, updates});
}

Expr scattered(Call& call, ScatterMode mode) {
  return scattered(call, mode, call.self(), call.operand(call.has("src") ? "src" : "value"));
}

Expr scattered_mean(Call& call) {
  supported_if(is_float(call.dtype()), "the mean of integers is not supported");
  const Expr one = call.scalar(1);
  return scattered(call, ScatterMode::Add) / scattered(call, ScatterMode::Add, one.expand({call.self().shape()}), one);
}

Results scatter(Call& call) {
  const std::string_view name = call.text("reduce");
  if (name == "mean") return scattered_mean(call);
  if (name.empty()) return scattered(call, ScatterMode::Replace);
  if (name == "amax" || name == "amin") return scattered(call, name == "amax" ? ScatterMode::Max : ScatterMode::Min);
  return scattered(call, name == "add" || name == "sum" ? ScatterMode::Add : ScatterMode::Mul);
}

Results scatter_add(Call& call) { return scattered(call, ScatterMode::Add); }

Expr with_rows(Expr x, int axis, Expr positions, Expr rows, ScatterMode mode) {
  const Expr index = positions.as_vector().with_trailing_axes(x.rank() - 1 - axis).expand({rows.shape()});
  return x.apply(ScatterElements{axis, mode}, {index, rows});
}

template <ScatterMode mode>
Results index_update(Call& call) {
  const Expr rows = scaled(call.operand("source"), call.real("alpha", 1));
  return with_rows(call.self(), call.axis("dim"), call.value("index"), rows, mode);
}

Results nonzero(Call& call) { return call.self().apply(NonZero{}).transpose({1, 0}); }
Results nonzero_rows(Call& call) { return coordinates_of(call.self()); }

Results masked_select(Call& call) {
  const Expr x = call.self().expand({call.value("mask").shape()});
  return x.as_vector().gather(0, coordinates_of(call.value("mask").expand({x.shape()}).as_vector())[0]);
}

Results topk(Call& call) {
  call.ignore({"sorted"});
  return call.self().apply_all(TopK{call.axis("dim", -1), call.flag("largest", true)}, {call.extents("k")});
}

Results sort(Call& call) {
  call.ignore({"stable"});
  const int axis = call.axis("dim", -1);
  return call.self().apply_all(TopK{axis, call.flag("descending")}, {call.self().extent(axis)});
}

Results argsort(Call& call) { return sort(call).values[1]; }

Results nms(Call& call) {
  const Expr scores = call.value("scores").unsqueeze({0, 1});
  const Expr threshold = call.value("iou_threshold").cast(scores.dtype());
  return call.self().unsqueeze({0}).apply(NonMaxSuppression{}, {scores, scores.extent(2), threshold}).at(1, 2);
}

Results take(Call& call) { return call.self().as_vector().gather(0, call.value("index")); }

constexpr SourceOperator operators[] = {
    {"aten._unsafe_index", index},
    {"aten.argsort", argsort},
    {"aten.argwhere", nonzero},
    {"aten.diagonal", diagonal, Memory::View},
    {"aten.embedding", embedding},
    {"aten.gather", gather},
    {"aten.index", index},
    {"aten.index_add", index_update<ScatterMode::Add>},
    {"aten.index_copy", index_update<ScatterMode::Replace>},
    {"aten.index_put", index_put},
    {"aten.index_select", index_select},
    {"aten.masked_select", masked_select},
    {"aten.narrow", narrow, Memory::View},
    {"aten.nonzero", nonzero},
    {"aten.nonzero_numpy", nonzero_rows},
    {"aten.scatter", scatter},
    {"aten.scatter_add", scatter_add},
    {"aten.scatter_reduce", scatter},
    {"aten.select", select, Memory::View},
    {"aten.select_scatter", select_scatter},
    {"aten.slice", slice, Memory::View},
    {"aten.slice_scatter", slice_scatter},
    {"aten.sort", sort},
    {"aten.take", take},
    {"aten.topk", topk},
    {"aten.where.default", nonzero_rows},
    {"torchvision.nms", nms},
};

/// `x` with `part` from `start` on, which is not negative.
Expr spliced(Expr x, int axis, Expr start, Expr part) {
  Exprs pieces = {x.slice(axis, 0, start), part, x.slice(axis, start + part.extent(axis), INT64_MAX)};
  std::erase_if(pieces, [&](Expr piece) { return piece.dim(axis) == 0; });
  return pieces.empty() ? x : concat(pieces, axis);
}

}  // namespace

Expr diagonal_of(Expr x, int rows, int columns, int64_t offset) {
  x = x.slice(offset < 0 ? rows : columns, offset < 0 ? checked_mul(offset, -1) : offset, INT64_MAX);
  Ints order = identity_permutation(x.rank());
  std::erase_if(order, [&](int64_t axis) { return axis == rows || axis == columns; });
  order.insert(order.end(), {rows, columns});
  x = x.transpose(order);
  const Expr positions = minimum(x.extent(-2), x.extent(-1)).iota() * (x.extent(-1) + 1);
  return x.view({x.shape(0, -2), product(x.shape(-2))}).gather(-1, positions);
}

Expr with_slice(Call& call, Expr part) {
  const Expr x = call.self();
  const int axis = call.axis("dim", 0);
  const Expr start = call.extent("start", 0);
  const Expr end = call.extent("end", INT64_MAX);
  const int64_t step = call.integer("step", 1);
  if (step != 1)
    return with_rows(x, axis, x.extent(axis).iota().slice(0, start, end, step), part, ScatterMode::Replace);
  if (start.known_scalar() == 0 && end.known_ints() == Ints{INT64_MAX}) return part;
  return spliced(x, axis, x.slice(axis, 0, start).extent(axis), part);
}

Expr with_selected(Call& call, Expr part) {
  const int axis = call.axis("dim");
  return spliced(call.self(), axis, call.extents("index") % call.self().extent(axis), part.unsqueeze({axis}));
}

Family indexing_operators() { return operators; }

}  // namespace plumb::torch
