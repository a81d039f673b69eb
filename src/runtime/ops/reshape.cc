#include "runtime/ops/reshape.h"

#include <algorithm>

#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

void share_elements(const Inputs& in, Outputs out) { out[0] = in[0].reshaped(out[0].shape()); }

Shape reshaped_extents(const Type& x, const Ints& target, bool allow_zero) {
  const auto is_kept = [&](size_t axis) { return !allow_zero && axis < target.size() && target[axis] == 0; };
  Shape shape = target;
  std::optional<size_t> open_axis;
  int64_t given = 1;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (is_kept(axis)) {
      require(!x.shape || axis < x.shape->size(), "the shape {} keeps an axis that {} lacks", target, x);
      shape[axis] = x.dim(static_cast<int64_t>(axis));
    } else if (target[axis] == -1 && !open_axis) {
      open_axis = axis;
    } else {
      require(target[axis] >= 0, "the shape {} may have one -1 and no other negative extent", target);
      given = checked_mul(given, target[axis]);
    }
  }
  require(!open_axis || given != 0, "the -1 in the shape {} could be any extent", target);
  if (!x.shape) return shape;
  if (!open_axis) {
    require(extents_fit(element_count(*x.shape), element_count(shape)), "cannot reshape {} to {}", x, target);
    return shape;
  }
  // Kept axes cancel, so they may be unknown or empty.
  int64_t available = 1;
  for (size_t axis = 0; axis < x.shape->size(); ++axis) {
    if (!is_kept(axis)) available = multiply_extents(available, (*x.shape)[axis]);
  }
  require(available == unknown_dim || available % given == 0, "cannot reshape {} to {}", x, target);
  shape[*open_axis] = available == unknown_dim ? unknown_dim : available / given;
  return shape;
}

}  // namespace

void Reshape::fields(FieldVisitor& visit) { visit("allow_zero", allow_zero); }

Types Reshape::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  const int64_t rank = list_length(in, 1);
  if (rank > limits::rank || in.value(1) == nullptr) return one_output_of_rank(in[0].dtype, rank);
  return one_output(in[0].dtype, reshaped_extents(in[0], *in.ints(1), allow_zero));
}

void Reshape::reference(const Inputs& in, Outputs out) const { share_elements(in, out); }

void Flatten::fields(FieldVisitor& visit) { visit("axis", axis); }

Types Flatten::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  const Type& x = in[0];
  if (!x.shape) return one_output(x.dtype, Shape{axis == 0 ? 1 : unknown_dim, unknown_dim});
  const int split = axis == x.rank() ? x.rank() : normalize_axis(axis, x.rank());
  return one_output(x.dtype, Shape{extent_product(*x.shape, 0, split), extent_product(*x.shape, split, x.rank())});
}

void Flatten::reference(const Inputs& in, Outputs out) const { share_elements(in, out); }

Types Squeeze::infer(const Operands& in) const {
  expect_inputs(in, 1, 2);
  const Type& x = in[0];
  if (!in.has(1)) {
    std::optional<Shape> shape = x.is_static() ? x.shape : std::nullopt;
    if (shape) std::erase(*shape, 1);
    return one_output(x.dtype, std::move(shape));
  }
  const int64_t count = list_length(in, 1);
  if (!x.shape || count == unknown_dim) return one_output(x.dtype, std::nullopt);
  require(count <= x.rank(), "cannot remove {} axes from {}", count, x);
  const std::optional<Ints> axes = in.ints(1);
  if (!axes) return one_output_of_rank(x.dtype, x.rank() - count);

  const AxisSet removed = distinct_axis_set(*axes, x.rank());
  Shape shape;
  shape.reserve(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(!removed[axis] || extents_fit(x.dim(axis), 1), "cannot remove axis {} of {}: its extent is not 1", axis, x);
    if (!removed[axis]) shape.push_back(x.dim(axis));
  }
  return one_output(x.dtype, std::move(shape));
}

void Squeeze::reference(const Inputs& in, Outputs out) const { share_elements(in, out); }

Types Unsqueeze::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  const Type& x = in[0];
  const int64_t count = list_length(in, 1);
  if (!x.shape || count == unknown_dim) return one_output(x.dtype, std::nullopt);
  const int64_t rank = checked_add(x.rank(), count);
  const std::optional<Ints> axes = in.ints(1);
  if (!axes) return one_output_of_rank(x.dtype, rank);

  const AxisSet added = distinct_axis_set(*axes, rank);
  Shape shape(rank);
  auto next = x.shape->begin();
  for (int64_t axis = 0; axis < rank; ++axis) shape[axis] = added[axis] ? 1 : *next++;
  return one_output(x.dtype, std::move(shape));
}

void Unsqueeze::reference(const Inputs& in, Outputs out) const { share_elements(in, out); }

Ints ShapeOf::select(const Shape& shape) const {
  const int64_t rank = std::ssize(shape);
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  return {shape.begin() + clamped(start), shape.begin() + std::max(clamped(start), clamped(end))};
}

void ShapeOf::fields(FieldVisitor& visit) {
  visit("start", start);
  visit("end", end);
}

Types ShapeOf::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  return one_output(DType::Int64, Shape{in[0].shape ? std::ssize(select(*in[0].shape)) : unknown_dim});
}

void ShapeOf::reference(const Inputs& in, Outputs out) const {
  const Ints extents = select(in[0].shape());
  std::copy(extents.begin(), extents.end(), out[0].values<int64_t>().begin());
}

}  // namespace plumb
