#include "runtime/ops/suppression.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/format.h"

namespace plumb::gpu {
namespace {

#include "runtime/backends/gpu/kernels/suppression_parameters.inc"

/// Of a thread's loops, if a class keeps as many boxes as it may.
int64_t most_turns(int64_t boxes, int64_t most) { return (most + 2) * (ceil_div(boxes, GROUP_SIZE) + 10); }

void lower_best_boxes(Lowering& plan, const Node& node, const BestBoxes& op) {
  plan.describe("suppression");
  const View boxes = plan.fitted(plan.view(node.inputs[0]), Fit::Dense);
  const View scores = plan.fitted(plan.view(node.inputs[1]), Fit::Dense);
  const View result = plan.result(node.outputs[0], Fit::Any);
  const Shape& shape = scores.shape;
  const View lines = plan.temporary(DType::Int32, {shape[0], shape[1], result.columns() + shape[2]});
  const SuppressionParameters p{narrow(scores.rows()),
                                narrow(shape[1]),
                                narrow(shape[2]),
                                narrow(result.columns()),
                                op.rule.centered ? 1 : 0,
                                op.rule.score_threshold ? 1 : 0,
                                op.rule.score_threshold.value_or(0),
                                op.rule.overlap_threshold};
  plan.dispatch({.code = &suppression_code, .flags = is_in_quads(boxes) ? A_IN_QUADS : 0}, p,
                {scores.rows() * GROUP_SIZE, most_turns(p.boxes, p.most) * work_per_access},
                {{A, boxes, p.a_start}, {B, scores, p.b_start}, {Y, lines, p.y_start}});
  plan.copy(lines.sliced(2, 0, p.most), result);
}

Refusal best_boxes_refusal(const Offer& offer) {
  Shape lines = *offer.input(1).shape;
  const int64_t most = offer.output().dim(2);
  if (most_turns(lines[2], most) > longest_sum)
    return format("keeping {} of {} boxes takes too long for one GPU thread", most, lines[2]);
  lines[2] += most;
  return offer.tensor_refusal({DType::Int32, lines});
}

}  // namespace

Rows suppression_rows() {
  static constexpr Row rows[] = {row<BestBoxes, lower_best_boxes>(best_boxes_refusal)};
  return rows;
}

}  // namespace plumb::gpu
