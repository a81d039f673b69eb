#include "compiler/importers/expr.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb {

Builder& Expr::builder() const {
  require(id_ != no_value, "an input is missing");
  return *builder_;
}

int64_t Expr::known_size() const {
  const Type known = type();
  return known.shape ? element_count(*known.shape) : unknown_dim;
}

Exprs Expr::apply_all(const Op& op, const Exprs& others) const {
  Exprs inputs{*this};
  inputs.insert(inputs.end(), others.begin(), others.end());
  return add_node(builder(), op, inputs);
}

Expr Expr::number(double value) const { return {builder(), builder().scalar(dtype(), value)}; }
Expr Expr::ints(const Ints& values) const { return {builder(), builder().ints(values)}; }
Expr Expr::constant(Tensor tensor) const { return {builder(), builder().constant(std::move(tensor))}; }

Expr Expr::unary(UnaryKind kind, double alpha, double beta) const {
  return {builder(), builder().unary(kind, id_, alpha, beta)};
}

Expr Expr::binary(BinaryKind kind, Expr other) const { return {builder(), builder().binary(kind, id_, other.id_)}; }
Expr Expr::cast(DType to) const { return {builder(), builder().cast(id_, to)}; }
Expr Expr::widened() const { return is_float(dtype()) && size_of(dtype()) == 2 ? cast(DType::Float32) : *this; }

Expr Expr::reduce(ReduceKind kind, const Ints& axes, bool keep_dims) const {
  return apply(Reduce{kind, keep_dims}, {ints(axes)});
}

Expr Expr::shape(int64_t start, int64_t end) const { return {builder(), builder().shape_of(id_, start, end)}; }

Expr Expr::extent(int64_t axis) const {
  if (const int64_t known = dim(axis); known >= 0) return ints({known});
  // The reshape tells the shape rules that there is one element, even if the rank is unknown.
  const Expr selected = shape(axis, axis == -1 ? INT64_MAX : checked_add(axis, 1));
  return rank() >= 0 ? selected : selected.reshape({1});
}

Expr Expr::axis_count(int64_t first) const {
  return rank() < 0 ? shape(first).extent(0) : ints({std::max<int64_t>(rank() - first, 0)});
}

Expr Expr::axes_from(int64_t first) const {
  if (rank() < 0) return axis_count().iota().slice(0, first, INT64_MAX);
  Ints axes;
  for (int64_t axis = first; axis < rank(); ++axis) axes.push_back(axis);
  return ints(axes);
}

Expr Expr::iota() const { return number(0).apply(Range{}, {as_scalar(), number(1)}); }

Expr Expr::reshape(const Ints& shape) const { return {builder(), builder().reshape(id_, shape)}; }
Expr Expr::view(const Extents& shape) const { return apply(Reshape{.allow_zero = true}, {join(builder(), shape)}); }
Expr Expr::expand(const Extents& shape) const { return apply(Expand{}, {join(builder(), shape)}); }
Expr Expr::as_scalar() const { return rank() == 0 ? *this : reshape({}); }
Expr Expr::as_vector() const { return rank() == 1 ? *this : reshape({-1}); }
Expr Expr::squeeze(const Ints& axes) const { return axes.empty() ? *this : apply(Squeeze{}, {ints(axes)}); }
Expr Expr::unsqueeze(const Ints& axes) const { return axes.empty() ? *this : apply(Unsqueeze{}, {ints(axes)}); }

Expr Expr::with_trailing_axes(const Extent& count) const {
  const Expr added = join(builder(), {count});
  return added.known_scalar() == 0 ? *this : apply(Unsqueeze{}, {added.iota() - added});
}

Expr Expr::transpose(const Ints& permutation) const { return {builder(), builder().transpose(id_, permutation)}; }

Expr Expr::slice(int64_t axis, const Extent& start, const Extent& end, int64_t step) const {
  return apply(Slice{}, {join(builder(), {start}), join(builder(), {end}), ints({axis}), ints({step})});
}

Expr Expr::flip(int64_t axis) const { return slice(axis, -1, INT64_MIN, -1); }
Expr Expr::gather(int64_t axis, Expr indices) const { return apply(Gather{axis}, {indices}); }
Expr Expr::at(int64_t axis, int64_t index) const { return gather(axis, constant(Tensor::scalar(index))); }
Exprs Expr::split(int64_t axis, int64_t count) const { return apply_all(Split{axis, count}); }

Expr Expr::pad(int64_t axis, const Extent& before, const Extent& after, double fill) const {
  const Expr amounts = join(builder(), {before, after});
  return amounts.known_ints() == Ints{0, 0} ? *this : apply(Pad{}, {amounts, number(fill), ints({axis})});
}

Expr join(Builder& builder, const Extents& parts) {
  Exprs pieces;
  Ints numbers;
  const auto flush = [&] {
    pieces.emplace_back(builder, builder.ints(numbers));
    numbers.clear();
  };
  for (const Extent& part : parts) {
    if (!part.vector) {
      numbers.push_back(part.number);
      continue;
    }
    if (!numbers.empty()) flush();
    pieces.push_back(part.vector.as_vector().cast(DType::Int64));
  }
  if (!numbers.empty() || pieces.empty()) flush();
  return concat(pieces, 0);
}

Exprs add_node(Builder& builder, const Op& op, const Exprs& inputs) {
  ValueIds ids;
  for (const Expr& input : inputs) ids.push_back(input.id());
  Exprs outputs;
  for (const ValueId id : builder.add_node(op, std::move(ids))) outputs.emplace_back(builder, id);
  return outputs;
}

Expr concat(const Exprs& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  return parts.size() == 1 ? parts[0] : add_node(parts[0].builder(), Concat{axis}, parts).front();
}

Expr stack(Exprs parts, int64_t axis) {
  for (Expr& part : parts) part = part.unsqueeze({axis});
  return concat(parts, axis);
}

Expr where(Expr condition, Expr a, Expr b) { return condition.apply(Where{}, {a, b}); }
Expr matmul(Expr a, Expr b, Expr bias) { return a.apply(MatMul{}, {b, bias}); }
Expr product(Expr vector) { return vector.reduce(ReduceKind::Prod, {0}); }

Expr combine(BinaryKind kind, const Term& a, const Term& b) {
  const Expr model = a.value.value_or(b.value.value_or(Expr()));
  const auto operand = [&](const Term& term) {
    if (term.value) return *term.value;
    if (term.integer) return model.constant(convert(Tensor::scalar(*term.integer), model.dtype()));
    return model.number(term.number);
  };
  const Expr left = operand(a);
  return left.binary(kind, operand(b));
}

}  // namespace plumb
