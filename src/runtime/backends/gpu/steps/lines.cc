#include <algorithm>

#include "runtime/backends/gpu/host_copy.h"
#include "runtime/backends/gpu/steps/quantized.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/format.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reduce.h"

namespace plumb::gpu {
namespace {

static_assert(LINE_LOG_SUM_EXP == static_cast<int>(ReduceKind::LogSumExp));

Ints normalized(Ints axes, int rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  return axes;
}

/// The axes of `x` in memory order, but with `axes` last.
Ints lines_last(const View& x, const Ints& axes) {
  Ints order = x.memory_order();
  std::stable_partition(order.begin(), order.end(),
                        [&](int64_t axis) { return std::count(axes.begin(), axes.end(), axis) == 0; });
  return order;
}

/// Each thread of a line folds its own share and then all the shares, so about the root of the length is best.
int threads_per_line(int64_t length) {
  int width = 1;
  while (width < GROUP_SIZE && int64_t{width} * width < length) width *= 2;
  return width;
}

/// The two axes of a line, and then at least three from line to line.
JointAxes line_axes(const Views& views, int first) {
  JointAxes all = joint_axes(views, first, views[Y].rank());
  all.resize(2);
  const JointAxes across = joint_axes(views, 0, first);
  all.insert(all.end(), across.begin(), across.end());
  all.resize(std::max<size_t>(all.size(), WALK_RANK));
  return all;
}

int quad_flags(const Views& views, const JointAxes& all, bool writes_lines) {
  const auto flag = [&](Slot slot) { return walks_in_quads(views[slot], all, slot) ? A_IN_QUADS << slot : 0; };
  if (!writes_lines) return flag(A);
  return flag(A) != 0 && flag(Y) != 0 ? flag(A) | flag(B) | flag(C) | flag(Y) : 0;
}

void emit_lines(Lowering& plan, int operation, int flags, const Views& operands, const Ints& axes, float epsilon = 0) {
  Views views = aligned_views(operands, lines_last(operands[A], axes));
  const int rank = views[Y].rank();
  const int first = rank - static_cast<int>(axes.size());
  const View y = views[Y];
  if (joint_axes(views, first, rank).size() > 2) {
    for (const Slot slot : {A, B, C}) {
      if (views[slot].start) views[slot] = plan.fitted(views[slot], Fit::Dense);
    }
    if (operation >= LINE_SOFTMAX) views[Y] = plan.temporary(y.dtype, y.shape);
  }
  JointAxes all = line_axes(views, first);
  flags |= quad_flags(views, all, operation >= LINE_SOFTMAX) | (all[1].extent > 1 ? TWO_AXES : 0);
  // A lone half is stored by two atomics, which cost more than a copy that stores quads.
  const Ints order = y.memory_order();
  if (operation >= LINE_SOFTMAX && views[Y].same_elements(y) && y.dtype == DType::Float16 &&
      (flags & Y_IN_QUADS) == 0 && is_in_quads(y.permuted(order))) {
    views[Y] = plan.temporary(DType::Float32, permute(y.shape, order)).permuted(inverse_permutation(order));
    all = line_axes(views, first);
    flags |= all[1].extent > 1 ? TWO_AXES : 0;
  }

  const int64_t lines = all[2].extent * all[3].extent * all[4].extent;
  const int64_t length = all[0].extent * all[1].extent;
  const int64_t turns = (flags & A_IN_QUADS) != 0 ? length / 4 : length;
  // A subgroup folds in a few steps, so the whole group can share a line that keeps most of it busy.
  const bool by_subgroups =
      plan.device().features.subgroups && all[0].strides[A] == 1 && 4 * turns >= int64_t{3} * GROUP_SIZE;
  const LinesParameters p{narrow(lines),
                          narrow(length),
                          {narrow(all[0].extent), narrow(all[1].extent), narrow(all[2].extent), narrow(all[3].extent)},
                          steps_of(all, A),
                          steps_of(all, B),
                          steps_of(all, C),
                          steps_of(all, Y),
                          by_subgroups ? GROUP_SIZE : threads_per_line(turns),
                          epsilon};
  flags |= (views[B].start ? HAS_SCALE : 0) | (views[C].start ? HAS_BIAS : 0);
  const Workload load{lines * p.width, 4 * ceil_div(length, p.width) * work_per_access};
  for_each_excess(all, WALK_RANK, views, [&](const Views& at) {
    plan.dispatch(
        {.code = by_subgroups ? &lines_with_subgroups_code : &lines_code, .operation = operation, .flags = flags}, p,
        load, {{A, at[A], p.a.start}, {B, at[B], p.b.start}, {C, at[C], p.c.start}, {Y, at[Y], p.y.start}});
  });
  plan.copy(views[Y], y);
}

/// The result of a reduction, with an extent of 1 along `axes`.
View reduced_result(Lowering& plan, const Node& node, const Ints& axes) {
  Shape shape = plan.shape(node.inputs[0]);
  for (const int64_t axis : axes) shape[axis] = 1;
  return *plan.result(node.outputs[0], Fit::Any).reshaped(shape);
}

/// Integers fold one half of an axis onto the other, until one element is left.
void reduce_integers(Lowering& plan, ReduceKind kind, DType type, View x, const Ints& axes, const View& y) {
  const int operation = kind == ReduceKind::Sum    ? OP_ADD
                        : kind == ReduceKind::Prod ? OP_MUL
                        : kind == ReduceKind::Max  ? OP_MAX
                                                   : OP_MIN;
  for (const int64_t reduced : axes) {
    const int axis = narrow(reduced);
    while (x.shape[axis] > 1) {
      const int64_t half = x.shape[axis] / 2;
      const int64_t odd = x.shape[axis] % 2;
      const View next = plan.temporary(device_type(x.dtype), x.sliced(axis, 0, half + odd).shape);
      emit_elementwise(plan, operation, x.sliced(axis, 0, half), x.sliced(axis, half, half), next.sliced(axis, 0, half),
                       type);
      plan.copy(x.sliced(axis, 2 * half, odd), next.sliced(axis, half, odd));
      x = next;
    }
  }
  plan.copy(x, y);
}

void lower_reduction(Lowering& plan, const Node& node, int operation, int flags, const Ints& signed_axes) {
  const View x = plan.view(node.inputs[0]);
  const Ints axes = normalized(signed_axes, x.rank());
  const View y = reduced_result(plan, node, axes);
  plan.describe("reduce");
  if (!is_float(x.dtype))
    return reduce_integers(plan, static_cast<ReduceKind>(operation), plan.dtype(node.inputs[0]), x, axes, y);
  emit_lines(plan, operation, flags, {x, {}, {}, y.broadcast(x.shape)}, axes);
}

/// Finds the best value, and then the first or last position that holds it.
void lower_integer_search(Lowering& plan, const Node& node, const ArgReduce& op) {
  const View x = plan.view(node.inputs[0]);
  const int axis = normalize_axis(op.axis, x.rank());
  const int64_t length = x.shape[axis];
  const View y = reduced_result(plan, node, {axis});
  plan.describe("reduce");
  const View best = plan.temporary(x.dtype, y.shape);
  reduce_integers(plan, op.largest ? ReduceKind::Max : ReduceKind::Min, DType::Int64, x, {axis}, best);
  const View places = plan.temporary(DType::Int32, x.shape);
  emit_elementwise(plan, OP_EQUAL, x, best, places, DType::Bool);
  const View all = with_unit_axes(plan.hold(Tensor::from({length}, identity_permutation(narrow(length)))), 1, 1,
                                  x.rank() - axis - 1);
  const View none = plan.filled(DType::Int64, op.last_of_ties ? 0 : static_cast<double>(length), {});
  emit_walk(plan, {.code = &integer_code, .operation = OP_WHERE}, {all, none, places, places}, 0, 0);
  reduce_integers(plan, op.last_of_ties ? ReduceKind::Max : ReduceKind::Min, DType::Int64, places, {axis}, y);
}

Ints axes_to_reduce(Lowering& plan, const Node& node) {
  return constant_ints(plan.graph(), node.input(1))
      .value_or(identity_permutation(plan.graph().type(node.inputs[0]).rank()));
}

void lower_quantized_mean(Lowering& plan, const Node& node, const QuantizedMean& op) {
  const View x = centered(plan, plan.view(node.inputs[0]), op.input.zero_point);
  const Ints axes = normalized(axes_to_reduce(plan, node), x.rank());
  const View y = reduced_result(plan, node, axes);
  plan.describe("reduce.int8");
  const View sums = place_for_sums(plan, y);
  reduce_integers(plan, ReduceKind::Sum, DType::Int32, x, axes, sums);
  finish_mean(plan, op, x.size() / y.size(), sums, y);
}

void lower_normalization(Lowering& plan, const Node& node, int operation, const Ints& axes, double epsilon) {
  const auto input = [&](size_t i) { return node.input(i) == no_value ? View{} : plan.view(node.inputs[i]); };
  const View x = input(0);
  plan.result(node.outputs[0], Fit::Any, x.memory_order());
  plan.describe(operation >= LINE_NORM ? "norm" : "softmax");
  emit_lines(plan, operation, 0, {x, input(1), input(2), plan.view(node.outputs[0])}, normalized(axes, x.rank()),
             static_cast<float>(epsilon));
}

void lower_reduce(Lowering& plan, const Node& node, const Reduce& op) {
  lower_reduction(plan, node, static_cast<int>(op.kind), 0, axes_to_reduce(plan, node));
}

void lower_search(Lowering& plan, const Node& node, const ArgReduce& op) {
  if (!is_float(plan.dtype(node.inputs[0]))) return lower_integer_search(plan, node, op);
  lower_reduction(plan, node, op.largest ? LINE_ARG_MAX : LINE_ARG_MIN, op.last_of_ties ? LAST_OF_TIES : 0, {op.axis});
}

void lower_softmax(Lowering& plan, const Node& node, const Softmax& op) {
  lower_normalization(plan, node, op.log ? LINE_LOG_SOFTMAX : LINE_SOFTMAX, {op.axis}, 0);
}

void lower_norm(Lowering& plan, const Node& node, const Norm& op) {
  lower_normalization(plan, node, op.center ? LINE_NORM : LINE_RMS_NORM, op.axes, op.epsilon);
}

Refusal lines_refusal(const Offer& offer) {
  // Some drivers reset a device that takes too long.
  constexpr int64_t longest_line = int64_t{1} << 20;
  const Type& x = offer.input(0);
  if (!is_float(x.dtype)) {
    const auto* reduce = offer.node.op.as<Reduce>();
    return unless(reduce == nullptr || (reduce->kind <= ReduceKind::Prod && reduce->kind != ReduceKind::Mean),
                  "the GPU kernels reduce integers only to a sum, product, minimum or maximum");
  }
  int64_t length = element_count(*x.shape) / element_count(*offer.output().shape);
  if (const auto* softmax = offer.node.op.as<Softmax>()) length = x.dim(softmax->axis);
  if (const auto* norm = offer.node.op.as<Norm>()) {
    for (const int64_t axis : norm->axes) length *= x.dim(axis);
  }
  return unless(length <= longest_line,
                format("a line of {} elements is too long for one group of GPU threads", length));
}

}  // namespace

void emit_softmax(Lowering& plan, const View& scores) {
  emit_lines(plan, LINE_SOFTMAX, 0, {scores, {}, {}, scores}, {scores.rank() - 1});
}

Rows line_rows() {
  static constexpr Row rows[] = {
      row<Reduce, lower_reduce>(lines_refusal),   row<ArgReduce, lower_search>(lines_refusal),
      row<Softmax, lower_softmax>(lines_refusal), row<Norm, lower_norm>(lines_refusal),
      row<QuantizedMean, lower_quantized_mean>(),
  };
  return rows;
}

}  // namespace plumb::gpu
