#include <algorithm>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/ops/sampling.h"

namespace plumb::gpu {
namespace {

#include "runtime/backends/gpu/kernels/grid_parameters.inc"

static_assert(GRID_LINEAR == static_cast<int>(ResizeMode::Linear) &&
              GRID_BORDER == static_cast<int>(GridPadding::Border));

Steps strides_of(const View& view) {
  Steps steps{};
  std::ranges::transform(view.strides, steps.stride, narrow);
  return steps;
}

void lower_grid_sample(Lowering& plan, const Node& node, const GridSample& op) {
  plan.describe("grid_sample");
  const View x = plan.view(node.inputs[0]);
  const View grid = plan.view(node.inputs[1]);
  plan.result(node.outputs[0], Fit::Any, x.memory_order());
  const View y = plan.view(node.outputs[0]);
  const GridParameters p{narrow(y.size() / y.shape[1] * ceil_div(y.shape[1], 4)),
                         narrow(y.shape[1]),
                         narrow(x.shape[2]),
                         narrow(x.shape[3]),
                         narrow(y.shape[2]),
                         narrow(y.shape[3]),
                         op.align_corners ? 1 : 0,
                         strides_of(x),
                         strides_of(grid),
                         strides_of(y)};
  const Ints channels_last = {0, 2, 3, 1};
  const Variant variant{.code = &grid_sample_code,
                        .operation = static_cast<int>(op.mode),
                        .activation = static_cast<int>(op.padding),
                        .flags = (is_in_quads(x.permuted(channels_last)) ? A_IN_QUADS : 0) |
                                 (is_in_quads(y.permuted(channels_last)) ? Y_IN_QUADS : 0)};
  const int64_t taps = int64_t{1} << (2 * variant.operation);
  plan.dispatch(variant, p, {p.threads, 4 * (taps + 2) * work_per_access},
                {{A, x, p.a.start}, {B, grid, p.b.start}, {Y, y, p.y.start}});
}

Refusal grid_sample_refusal(const Offer& offer) {
  return unless(offer.input(0).rank() == 4, "the GPU kernel samples grids over two axes");
}

}  // namespace

Rows grid_sample_rows() {
  static constexpr Row rows[] = {row<GridSample, lower_grid_sample>(grid_sample_refusal)};
  return rows;
}

}  // namespace plumb::gpu
