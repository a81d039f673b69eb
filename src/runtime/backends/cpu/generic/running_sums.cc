#include <algorithm>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/wide_loops.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/reduce.h"

namespace plumb::cpu {
namespace {

/// Their sums stay in the L1 cache.
constexpr int64_t strip_columns = 1024;

/// Sums in float64, as the reference kernel does.
void sum_down(ConstRows in, Rows out, Extent extent, double* __restrict sums) {
  const float* __restrict top = in.data;
  for (int64_t i = 0; i < extent.columns; ++i) sums[i] = out.data[i] = top[i];
  for (int64_t row = 1; row < extent.rows; ++row) {
    const float* __restrict from = in.data + row * in.stride;
    float* __restrict to = out.data + row * out.stride;
    for (int64_t i = 0; i < extent.columns; ++i) to[i] = static_cast<float>(sums[i] += from[i]);
  }
}

}  // namespace

bool lower_running_sums(Lowering& plan, const Node& node) {
  const Cumulative& op = *node.op.as<Cumulative>();
  if (op.product || op.exclusive || op.reverse || !plan.computes_in_float32(node)) return false;
  const Shape& shape = plan.shape(node.inputs[0]);
  const int axis = normalize_axis(constant_ints(plan.graph(), node.inputs[1])->front(), std::ssize(shape));
  const int64_t rows = shape[axis];
  const int64_t columns = element_count({shape.begin() + axis + 1, shape.end()});
  if (columns < 4) return false;
  const int64_t strips = ceil_div(columns, strip_columns);
  const int64_t size = element_count(shape);
  plan.reserve_scratch(2 * strip_columns);
  plan.describe("cumulative");
  plan.emit([=, sum = widest<sum_down>(plan.kernels()), in = plan.dense(node.inputs[0]),
             out = plan.result(node.outputs[0], Fit::Dense).start,
             tasks = plan.threads_for(size, 1)](const RunContext& context) {
    context.parallel_spans(size / (rows * columns) * strips, tasks, [&](Span parts, float* scratch) {
      for (int64_t part = parts.first; part < parts.end; ++part) {
        const int64_t first = part % strips * strip_columns;
        const int64_t start = part / strips * rows * columns + first;
        sum({context.at(in, start), columns}, {context.at(out, start), columns},
            {rows, std::min(strip_columns, columns - first)}, reinterpret_cast<double*>(scratch));
      }
    });
  });
  return true;
}

}  // namespace plumb::cpu
