#include "ops/reduce.h"

#include <algorithm>

#include "backends/cpu/steps/axes.h"
#include "backends/cpu/steps/steps.h"
#include "ops/builder.h"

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

/// Reduces the middle axis of [outer, reduced, inner].
struct ReduceJob {
  Reduction kind;
  float factor;
  View in;
  Ref out;
  int tasks;

  void operator()(const Context& context) const {
    const int64_t inner = in.shape[2];
    if (inner == 1) {
      return context.parallel_spans(in.shape[0], tasks, [&](Span rows, float*) {
        context.kernels.reduce_rows(kind, context.read({in.start, in.strides[0]}, rows.first),
                                    {rows.size(), in.shape[1]}, factor, context.at(out) + rows.first);
      });
    }
    const int64_t parts = in.shape[0] < tasks ? tasks : 1;
    context.parallel_spans(in.shape[0] * parts, tasks, [&](Span pieces, float*) {
      for (int64_t piece = pieces.first; piece < pieces.end; ++piece) {
        const int64_t outer = piece / parts;
        const Span columns = part_of(inner, piece % parts, parts, panel_columns);
        context.kernels.reduce_columns(
            kind, {context.at(in.start) + outer * in.strides[0] + columns.first, in.strides[1]},
            {in.shape[1], columns.size()}, factor, context.at(out) + outer * inner + columns.first);
      }
    });
  }
};

}  // namespace

bool lower_reduce(Lowering& plan, const Node& node) {
  const auto* reduce = node.op.as<Reduce>();
  if (reduce == nullptr || !plan.is_float32(node.inputs[0]) || !reduction_of(reduce->kind)) return false;
  const View in = plan.view(node.inputs[0]);
  if (in.size() == 0) return false;
  const Ints axes = constant_ints(plan.graph(), node.input(1)).value_or(identity_permutation(in.rank()));
  const AxisGroups groups = group_axes(in, axes, true);
  const View source = grouped(plan, in, groups);

  // The result keeps the memory order of the axes that remain.
  Ints order;
  for (const int64_t axis : groups.order) {
    const auto dropped_before = std::count(groups.chosen.begin(), groups.chosen.begin() + axis, true);
    if (reduce->keep_dims || !groups.chosen[axis]) order.push_back(reduce->keep_dims ? axis : axis - dropped_before);
  }
  const View out = plan.result(node.outputs[0], Fit::Dense, order);
  const auto size = static_cast<double>(in.size());
  const float factor = reduce->kind == ReduceKind::Mean ? 1.0F / static_cast<float>(groups.extents[1]) : 1.0F;
  plan.describe("reduce");
  plan.emit(ReduceJob{*reduction_of(reduce->kind), factor, source, out.start, plan.threads_for(size / 6)});
  if (reduce->kind == ReduceKind::L2) {
    plan.emit([out = RowsRef(out.start, 0), size = out.size()](const Context& context) {
      context.kernels.activate({Function::Sqrt}, context.read(out), context.write(out), {1, size});
    });
  }
  return true;
}

}  // namespace plumb::cpu
