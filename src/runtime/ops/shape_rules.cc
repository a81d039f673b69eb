#include "runtime/ops/shape_rules.h"

#include <algorithm>

namespace plumb {
namespace {

void expect_rank_within_limit(int64_t rank) {
  if (rank > limits::rank) {
    fail(ErrorCode::LimitExceeded, "a tensor of rank {} is past the limit of {}", rank, limits::rank);
  }
}

bool shapes_fit(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), extents_fit);
}

}  // namespace

void expect_inputs(const Operands& in, size_t required, size_t most) {
  for (size_t i = 0; i < required; ++i) require(in.has(i), "input {} is missing", i);
  for (size_t i = most; i < in.size(); ++i) {
    require(!in.has(i), "the operator takes at most {} inputs, but got {}", most, in.size());
  }
}

void expect_dtype(const Operands& in, size_t i, DType dtype) {
  if (in.has(i)) require(in[i].dtype == dtype, "input {} must be {}, but is {}", i, dtype, in[i]);
}

void expect_float(const Operands& in, size_t i) {
  if (in.has(i)) require(is_float(in[i].dtype), "input {} must hold floats, but is {}", i, in[i]);
}

void expect_number(const Operands& in, size_t i) {
  if (in.has(i)) require(in[i].dtype != DType::Bool, "input {} must hold numbers, but is {}", i, in[i]);
}

void expect_indices(const Operands& in, size_t i) {
  if (!in.has(i)) return;
  const DType dtype = in[i].dtype;
  require(dtype == DType::Int32 || dtype == DType::Int64, "input {} must be int32 or int64, but is {}", i, in[i]);
}

void expect_single(const Operands& in, size_t i) {
  if (!in.has(i)) return;
  for (int axis = 0; axis < in[i].rank(); ++axis) {
    require(extents_fit(in[i].dim(axis), 1), "input {} must hold one element, but is {}", i, in[i]);
  }
}

void expect_min_rank(const Operands& in, size_t i, int rank) {
  if (!in.has(i) || !in[i].shape) return;
  require(in[i].rank() >= rank, "input {} must have rank {} or more, but is {}", i, rank, in[i]);
}

void expect_type(const Operands& in, size_t i, DType dtype, const Shape& shape) {
  if (!in.has(i)) return;
  const Type& type = in[i];
  if (type.dtype != dtype || (type.shape && !shapes_fit(*type.shape, shape))) {
    fail(ErrorCode::InvalidModel, "input {} must be {}, but is {}", i, Type{dtype, shape}, type);
  }
}

void expect_broadcasts_to(const Operands& in, size_t i, const std::optional<Shape>& shape) {
  if (!in.has(i) || !in[i].shape || !shape) return;
  const Shape& own = *in[i].shape;
  const auto stretches = [](int64_t from, int64_t to) { return from == 1 || extents_fit(from, to); };
  require(own.size() <= shape->size() && std::equal(own.rbegin(), own.rend(), shape->rbegin(), stretches),
          "input {} is {}, which does not broadcast to {}", i, in[i], *shape);
}

Shape shape_of_rank(const Operands& in, size_t i, int rank) {
  const Type& type = in[i];
  expect_rank_within_limit(rank);
  require(!type.shape || type.rank() == rank, "input {} must have rank {}, but is {}", i, rank, type);
  return type.shape ? *type.shape : Shape(rank, unknown_dim);
}

int64_t list_length(const Operands& in, size_t i) {
  const Type& type = in[i];
  require(is_integer(type.dtype) && type.rank() <= 1, "input {} must be a list of integers, but is {}", i, type);
  return type.shape ? element_count(*type.shape) : unknown_dim;
}

std::optional<Shape> listed_shape(const Operands& in, size_t i) {
  const int64_t rank = list_length(in, i);
  if (rank == unknown_dim) return std::nullopt;
  expect_rank_within_limit(rank);
  std::optional<Shape> shape = in.ints(i);
  if (!shape) return Shape(rank, unknown_dim);
  require(is_static(*shape), "input {} must not be negative, but is {}", i, *shape);
  return shape;
}

std::optional<int64_t> single_int(const Operands& in, size_t i) {
  expect_single(in, i);
  const std::optional<Ints> values = in.ints(i);
  return values ? std::optional(values->front()) : std::nullopt;
}

bool fits(const Type& a, const Type& b) {
  return a.dtype == b.dtype && (!a.shape || !b.shape || shapes_fit(*a.shape, *b.shape));
}

int64_t same_extent(int64_t a, int64_t b, std::string_view what) {
  require(extents_fit(a, b), "{} differ: {} and {}", what, a, b);
  return a == unknown_dim ? b : a;
}

int64_t add_extents(int64_t a, int64_t b) {
  return a == unknown_dim || b == unknown_dim ? unknown_dim : checked_add(a, b);
}

int64_t multiply_extents(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  return a == unknown_dim || b == unknown_dim ? unknown_dim : checked_mul(a, b);
}

int64_t extent_product(const Shape& shape, size_t begin, size_t end) {
  int64_t product = 1;
  for (size_t axis = begin; axis < end; ++axis) product = multiply_extents(product, shape[axis]);
  return product;
}

std::optional<Shape> broadcast_if_ranked(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b) return std::nullopt;
  return broadcast_shapes(*a, *b);
}

AxisSet axis_set(const Ints& axes, int64_t rank) {
  expect_rank_within_limit(rank);
  AxisSet set;
  for (const int64_t axis : axes) set[normalize_axis(axis, rank)] = true;
  return set;
}

AxisSet distinct_axis_set(const Ints& axes, int64_t rank) {
  const AxisSet set = axis_set(axes, rank);
  require(set.count() == axes.size(), "the axes {} name an axis twice", axes);
  return set;
}

Types one_output(DType dtype, std::optional<Shape> shape) {
  Types types(1);
  types[0] = {dtype, std::move(shape)};
  return types;
}

Types one_output_of_rank(DType dtype, int64_t rank) {
  expect_rank_within_limit(rank);
  return one_output(dtype, rank < 0 ? std::nullopt : std::optional(Shape(rank, unknown_dim)));
}

}  // namespace plumb
