#include "runtime/ops/reduce.h"

#include <algorithm>

#include "runtime/ops/line_rules.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

Shape reduced_shape(const Shape& shape, AxisSet axes, bool keep_dims) {
  Shape result;
  result.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!axes[axis] || keep_dims) result.push_back(axes[axis] ? 1 : shape[axis]);
  }
  return result;
}

}  // namespace

std::span<const std::string_view> enum_names(ReduceKind) {
  static constexpr auto names =
      std::to_array<std::string_view>({"sum", "mean", "max", "min", "prod", "l1", "l2", "sum_square", "log_sum_exp"});
  return names;
}

void Reduce::fields(FieldVisitor& visit) {
  visit("kind", kind);
  visit("keep_dims", keep_dims);
}

Types Reduce::infer(const Operands& in) const {
  expect_inputs(in, 1, 2);
  if (kind != ReduceKind::Max && kind != ReduceKind::Min) expect_number(in, 0);
  const Type& x = in[0];
  if (!in.has(1) && !keep_dims) return one_output(x.dtype, Shape{});
  const int64_t count = in.has(1) ? list_length(in, 1) : unknown_dim;
  if (!x.shape || count == 0) return one_output(x.dtype, x.shape);
  if (!in.has(1)) return one_output(x.dtype, Shape(x.rank(), 1));
  if (const std::optional<Ints> axes = in.ints(1)) {
    return one_output(x.dtype, reduced_shape(*x.shape, distinct_axis_set(*axes, x.rank()), keep_dims));
  }
  if (!keep_dims) return one_output_of_rank(x.dtype, count == unknown_dim ? -1 : x.rank() - count);
  Shape shape = *x.shape;
  for (int64_t& extent : shape) extent = extent == 1 ? 1 : unknown_dim;
  return one_output(x.dtype, std::move(shape));
}

void Reduce::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  const AxisLines lines(x.shape(), in.has(1) ? to_ints(in[1]) : identity_permutation(x.rank()));
  with_compute_type(reduction_type(kind, x.dtype()), [&]<class T>(T) {
    const ComputeValues<T> values(lines.gather(x));
    ComputeBuffer<T> y(out[0].shape());
    for (int64_t i = 0; i < lines.count(); ++i) {
      y[i] = reduce_line(kind, x.dtype(), std::span(values.data() + i * lines.length(), lines.length()));
    }
    store_result(y.tensor(), out[0]);
  });
}

void ArgReduce::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("largest", largest);
  visit("keep_dims", keep_dims);
  visit("last_of_ties", last_of_ties);
}

Types ArgReduce::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  const Type& x = in[0];
  if (!x.shape) return one_output(DType::Int64, std::nullopt);
  Shape shape = reduced_shape(*x.shape, AxisSet().set(normalize_axis(axis, x.rank())), keep_dims);
  require(x.dim(axis) != 0 || element_count(shape) <= 0, "axis {} of {} is empty, so it has no extreme", axis, x);
  return one_output(DType::Int64, std::move(shape));
}

void ArgReduce::reference(const Inputs& in, Outputs out) const {
  const AxisLines lines(in[0].shape(), {axis});
  const std::span<int64_t> positions = out[0].values<int64_t>();
  with_compute_type(in[0].dtype(), [&]<class T>(T) {
    const ComputeValues<T> values(lines.gather(in[0]));
    for (int64_t i = 0; i < lines.count(); ++i) {
      positions[i] = position_of_extreme(*this, values.data() + i * lines.length(), lines.length());
    }
  });
}

void Cumulative::fields(FieldVisitor& visit) {
  visit("product", product);
  visit("exclusive", exclusive);
  visit("reverse", reverse);
}

Types Cumulative::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  expect_number(in, 0);
  expect_min_rank(in, 0, 1);
  const std::optional<int64_t> axis = single_int(in, 1);
  if (axis && in[0].shape) normalize_axis(*axis, in[0].rank());
  return one_output(in[0].dtype, in[0].shape);
}

void Cumulative::reference(const Inputs& in, Outputs out) const {
  const AxisLines lines(in[0].shape(), to_ints(in[1]));
  const int64_t length = lines.length();
  with_sum_type(in[0].dtype(), [&]<class T>(T) {
    ComputeBuffer<T> values(lines.gather(in[0]));
    for (int64_t line = 0; line < lines.count(); ++line) {
      T* first = &values[line * length];
      accumulate_line(*this, first, first, length);
    }
    lines.scatter(values.tensor(), out[0]);
  });
}

}  // namespace plumb
