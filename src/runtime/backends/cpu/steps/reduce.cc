#include "runtime/ops/reduce.h"

#include <algorithm>

#include "runtime/backends/cpu/steps/axes.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/ops/builder.h"

namespace plumb::cpu {
namespace {

std::optional<Reduction> reduction_of(ReduceKind kind) {
  switch (kind) {
    case ReduceKind::Sum:
    case ReduceKind::Mean: return Reduction::Sum;
    case ReduceKind::L2:
    case ReduceKind::SumSquare: return Reduction::SumSquare;
    case ReduceKind::L1: return Reduction::SumAbs;
    case ReduceKind::Max: return Reduction::Max;
    case ReduceKind::Min: return Reduction::Min;
    default: return std::nullopt;
  }
}

/// Reduces the middle axis of [outer, reduced, inner] to a value, or to the position of an `extreme`.
struct ReduceJob {
  Reduction kind = Reduction::Sum;
  float divisor = 1;
  std::optional<Extreme> extreme;
  View in;
  Ref out;
  int tasks = 1;

  void run(const RunContext& context, bool by_rows, ConstRows from, Extent extent, int64_t first_result) const {
    const Kernels& kernels = context.kernels;
    if (extreme) {
      return (by_rows ? kernels.search_rows : kernels.search_columns)(*extreme, from, extent,
                                                                      context.at<int64_t>(out) + first_result);
    }
    (by_rows ? kernels.reduce_rows : kernels.reduce_columns)(kind, from, extent, divisor,
                                                             context.at(out) + first_result);
  }

  void operator()(const RunContext& context) const {
    const int64_t inner = in.shape[2];
    if (inner == 1) {
      return context.parallel_spans(in.shape[0], tasks, [&](Span rows, float*) {
        run(context, true, context.read({in.start, in.strides[0]}, rows.first), {rows.size(), in.shape[1]}, rows.first);
      });
    }
    const int64_t parts = in.shape[0] < tasks ? tasks : 1;
    context.parallel_spans(in.shape[0] * parts, tasks, [&](Span pieces, float*) {
      for (int64_t piece = pieces.first; piece < pieces.end; ++piece) {
        const int64_t outer = piece / parts;
        const Span columns = part_of(inner, piece % parts, parts, panel_columns);
        run(context, false, {context.at(in.start) + outer * in.strides[0] + columns.first, in.strides[1]},
            {in.shape[1], columns.size()}, outer * inner + columns.first);
      }
    });
  }
};

/// A job with its operands. The result keeps the memory order of the axes that remain.
ReduceJob job_over(Lowering& plan, const Node& node, const View& in, const Ints& axes, bool keep_dims) {
  const AxisGroups groups = group_axes(in, axes, true);
  ReduceJob job;
  job.in = grouped(plan, in, groups);
  Ints order;
  for (const int64_t axis : groups.order) {
    const auto dropped_before = std::count(groups.chosen.begin(), groups.chosen.begin() + axis, true);
    if (keep_dims || !groups.chosen[axis]) order.push_back(keep_dims ? axis : axis - dropped_before);
  }
  job.out = plan.result(node.outputs[0], Fit::Dense, order).start;
  job.tasks = plan.threads_for(in.size(), plan.costs().reduction);
  return job;
}

}  // namespace

bool lower_reduce(Lowering& plan, const Node& node) {
  const auto* reduce = node.op.as<Reduce>();
  if (!plan.computes_in_float32(node) || !reduction_of(reduce->kind)) return false;
  const View in = plan.view(node.inputs[0]);
  if (in.size() == 0) return false;
  const Ints axes = constant_ints(plan.graph(), node.input(1)).value_or(identity_permutation(in.rank()));
  ReduceJob job = job_over(plan, node, in, axes, reduce->keep_dims);
  job.kind = *reduction_of(reduce->kind);
  if (reduce->kind == ReduceKind::Mean) job.divisor = static_cast<float>(job.in.shape[1]);
  plan.describe("reduce");
  plan.emit(job);
  if (reduce->kind == ReduceKind::L2) {
    plan.emit([out = RowsRef(job.out, 0), size = in.size() / job.in.shape[1]](const RunContext& context) {
      context.kernels.activate({Function::Sqrt}, context.read(out), context.write(out), {1, size});
    });
  }
  return true;
}

bool lower_arg_reduce(Lowering& plan, const Node& node) {
  const auto* search = node.op.as<ArgReduce>();
  if (!plan.computes_in_float32(node)) return false;
  const View in = plan.view(node.inputs[0]);
  if (in.size() == 0 || in.shape[normalize_axis(search->axis, in.rank())] > longest_search) return false;
  ReduceJob job = job_over(plan, node, in, {search->axis}, search->keep_dims);
  job.extreme = Extreme{search->largest, search->last_of_ties};
  plan.describe("arg_reduce");
  plan.emit(job);
  return true;
}

}  // namespace plumb::cpu
