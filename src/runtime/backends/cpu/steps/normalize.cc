#include "runtime/ops/normalize.h"

#include "runtime/backends/cpu/steps/axes.h"
#include "runtime/backends/cpu/steps/steps.h"

namespace plumb::cpu {
namespace {

/// The input and the result of a node, as rows along the chosen axes.
struct RowJob {
  AxisGroups groups;
  RowsRef in;
  RowsRef out;
  Extent extent;

  RowJob(Lowering& plan, const Node& node, const Ints& axes) {
    const View input = plan.view(node.inputs[0]);
    groups = group_axes(input, axes, false);
    const View source = grouped(plan, input, groups);
    extent = {groups.extents[0], groups.extents[1]};
    in = {source.start, source.strides[0]};
    const bool one_axis = !groups.order.empty() && input.shape[groups.order.back()] == extent.columns;
    const View result = plan.result(node.outputs[0], one_axis ? Fit::Rows : Fit::Dense, groups.order);
    out = {result.start, one_axis ? result.row_stride() : extent.columns};
  }

  double size() const { return static_cast<double>(extent.rows * extent.columns); }
};

/// A norm's scale or bias, as rows that match the input's.
struct Factor {
  RowsRef rows;
  bool one_per_row = false;

  Factor(Lowering& plan, ValueId value, const Shape& shape, const AxisGroups& groups) {
    if (value == no_value) return;
    View spread = plan.view(value).broadcast(shape);
    one_per_row = groups.extents[1] > 1;
    for (int axis = 0; axis < spread.rank(); ++axis) {
      if (groups.chosen[axis] && spread.strides[axis] != 0) one_per_row = false;
    }
    AxisGroups own = groups;
    if (one_per_row) {
      for (int axis = 0; axis < spread.rank(); ++axis) spread.shape[axis] = groups.chosen[axis] ? 1 : shape[axis];
      own.extents[1] = 1;
    }
    const View source = grouped(plan, spread, own);
    rows = {source.start, groups.extents[0] > 1 ? source.strides[0] : 0};
  }

  /// Whether the norm's own kernel can apply it.
  bool is_per_column() const { return !one_per_row && rows.stride == 0; }

  template <class T>
  void apply(const RunContext& context, Arithmetic kind, RowsOf<T> out, int64_t row, Extent extent) const {
    if (!rows.start) return;
    context.kernels.of<T>().arithmetic(kind, {out.data, out.stride},
                                       {context.read<T>(rows, row).data, rows.stride, one_per_row}, out, extent);
  }
};

}  // namespace

bool lower_softmax(Lowering& plan, const Node& node) {
  const auto* softmax = node.op.as<Softmax>();
  if (!plan.computes_in_float32(node)) return false;
  const RowJob job(plan, node, {softmax->axis});
  plan.describe("softmax");
  plan.emit([job, kernel = softmax->log ? plan.kernels().log_softmax : plan.kernels().softmax,
             tasks = plan.threads_for(job.size() * plan.costs().softmax)](const RunContext& context) {
    context.parallel_spans(job.extent.rows, tasks, [&](Span rows, float*) {
      kernel(context.read(job.in, rows.first), context.write(job.out, rows.first), {rows.size(), job.extent.columns});
    });
  });
  return true;
}

bool lower_norm(Lowering& plan, const Node& node) {
  const auto* norm = node.op.as<Norm>();
  if (!plan.computes_in_floats(node)) return false;
  const RowJob job(plan, node, norm->axes);
  const Factor scale(plan, node.input(1), plan.shape(node.inputs[0]), job.groups);
  const Factor bias(plan, node.input(2), plan.shape(node.inputs[0]), job.groups);
  plan.describe("norm");
  plan.with_floats([&]<class T>() {
    plan.emit([job, scale, bias, norm,
               tasks = plan.threads_for(job.size() * plan.costs().norm)](const RunContext& context) {
      const bool inside = scale.is_per_column() && bias.is_per_column();
      context.parallel_spans(job.extent.rows, tasks, [&](Span rows, float*) {
        const int64_t at_once = inside ? rows.size() : ceil_div(4096, job.extent.columns);
        for (int64_t row = rows.first; row < rows.end; row += at_once) {
          const RowsOf<T> out = context.write<T>(job.out, row);
          const Extent extent{std::min(at_once, rows.end - row), job.extent.columns};
          context.kernels.of<T>().norm({context.read<T>(job.in, row), out, extent, static_cast<float>(norm->epsilon),
                                        norm->center, inside ? context.at<T>(scale.rows.start) : nullptr,
                                        inside ? context.at<T>(bias.rows.start) : nullptr});
          if (inside) continue;
          scale.apply(context, Arithmetic::Mul, out, row, extent);
          bias.apply(context, Arithmetic::Add, out, row, extent);
        }
      });
    });
  });
  return true;
}

}  // namespace plumb::cpu
