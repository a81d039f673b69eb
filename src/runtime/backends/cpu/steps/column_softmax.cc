#include <algorithm>
#include "runtime/backends/cpu/steps/axes.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/ops/normalize.h"

namespace plumb::cpu {
namespace {

/// Up to here, a line costs less to transpose than to reduce across the lanes of its vectors.
constexpr int64_t short_line = 16;
constexpr int64_t fewest_columns = 16;

/// Works on many lines at once, one in each lane.
struct ColumnSoftmax {
  View in;  ///< [outer, line, columns]. The columns are adjacent, unless the job `turns`.
  View out;
  bool turns = false;  ///< Each line is contiguous, so a block is transposed on its way in and out.
  int64_t width = 0;   ///< Columns per block.
  int tasks = 1;

  void operator()(const RunContext& context) const {
    const int64_t per_plane = ceil_div(in.shape[2], width);
    context.parallel_spans(in.shape[0] * per_plane, tasks, [&](Span blocks, float* scratch) {
      for (int64_t block = blocks.first; block < blocks.end; ++block) {
        const int64_t column = block % per_plane * width;
        const auto start = [&](const View& view) {
          return context.at(view.start) + block / per_plane * view.strides[0] + column * view.strides[2];
        };
        const Extent extent{in.shape[1], std::min(width, in.shape[2] - column)};
        if (!turns) {
          run(context.kernels, {start(in), in.strides[1]}, {start(out), out.strides[1]}, extent, scratch);
          continue;
        }
        const Rows turned{scratch + width, width};
        context.kernels.transpose({start(in), in.strides[2]}, turned, {extent.columns, extent.rows});
        run(context.kernels, {turned.data, width}, turned, extent, scratch);
        context.kernels.transpose({turned.data, width}, {start(out), out.strides[2]}, extent);
      }
    });
  }

  static void run(const Kernels& kernels, ConstRows x, Rows y, Extent extent, float* row) {
    kernels.reduce_columns(Reduction::Max, x, extent, 1, row);
    kernels.arithmetic(Arithmetic::Sub, {x.data, x.stride}, {row}, y, extent);
    kernels.activate({Function::Exp}, {y.data, y.stride}, y, extent);
    kernels.reduce_columns(Reduction::Sum, {y.data, y.stride}, extent, 1, row);
    kernels.activate({Function::Reciprocal}, {row}, {row}, {1, extent.columns});
    kernels.arithmetic(Arithmetic::Mul, {y.data, y.stride}, {row}, y, extent);
  }
};

}  // namespace

bool lower_column_softmax(Lowering& plan, const Node& node) {
  const auto* softmax = node.op.as<Softmax>();
  if (softmax->log || !plan.computes_in_float32(node)) return false;
  const View input = plan.view(node.inputs[0]);
  const AxisGroups groups = group_axes(input, {softmax->axis}, true);
  const int64_t length = groups.extents[1];
  const bool turns = groups.extents[2] == 1 && length <= short_line && groups.extents[0] >= fewest_columns;
  if (length < 2 || (!turns && groups.extents[2] < fewest_columns)) return false;

  const Ints order = turns ? Ints{2, 1, 0} : Ints{0, 1, 2};
  ColumnSoftmax job;
  job.in = grouped(plan, input, groups).permuted(order);
  job.out = plan.result(node.outputs[0], Fit::Dense, groups.order).reshaped(groups.extents)->permuted(order);
  job.turns = turns;
  job.width = round_up(std::clamp<int64_t>(l1_floats / length, 64, 256), panel_columns);
  job.tasks = plan.threads_for(input.size(), plan.costs().softmax);
  plan.reserve_scratch(job.width * (turns ? length + 1 : 1));
  plan.describe("softmax");
  plan.emit(std::move(job));
  return true;
}

}  // namespace plumb::cpu
