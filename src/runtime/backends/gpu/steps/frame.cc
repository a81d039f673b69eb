#include "runtime/ops/frame.h"

#include <algorithm>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"

namespace plumb::gpu {
namespace {

#include "runtime/backends/gpu/kernels/frame.inc"

FramePlace place_of(const Graph& graph, const Node& node) {
  return FramePlace::of(graph.constant(node.inputs[3])->tensor());
}

/// Two planes as one view with a last axis of two, since the kernel has one operand for both.
View paired(Lowering& plan, View first, View second) {
  for (View* plane : {&first, &second}) {
    plane->shape.push_back(1);
    plane->strides.push_back(0);
  }
  View both = first;
  both.shape.back() = 2;
  if (first.start.buffer == second.start.buffer && first.strides == second.strides) {
    both.strides.back() = (second.start.offset - first.start.offset) / static_cast<int64_t>(size_of(first.dtype));
    return both;
  }
  both = plan.temporary(DType::Int32, both.shape);
  plan.copy(first, both.sliced(3, 0, 1));
  plan.copy(second, both.sliced(3, 1, 1));
  return both;
}

void lower_frame(Lowering& plan, const Node& node, const SampleFrame& op) {
  plan.describe("frame");
  const View a = plan.view(node.inputs[0]);
  const View b = paired(plan, plan.view(node.inputs[1]), plan.view(node.inputs[2]));
  const auto quads = op.as_quads();
  const View c = plan.hold(Tensor::from_bytes(DType::Float32, {std::ssize(quads), 4}, std::as_bytes(std::span(quads))));
  const View y = plan.result(node.outputs[0], Fit::Any);
  const FramePlace place = place_of(plan.graph(), node);
  const auto along = [&](int axis, int64_t resized, int64_t first) {
    return FrameAxis{narrow(a.shape[axis]), a.shape[axis] == b.shape[axis] ? 0 : 1, narrow(resized), narrow(first),
                     narrow(y.shape[axis])};
  };
  FrameParameters p{narrow(y.rows()), narrow(op.channels()), narrow(op.least_level), along(1, place.height, place.top),
                    along(2, place.width, place.left)};
  std::ranges::transform(a.strides, p.a_stride, narrow);
  std::ranges::transform(b.strides, p.b_stride, narrow);
  std::ranges::transform(y.strides, p.y_stride, narrow);
  constexpr int64_t accesses_per_pixel = 16;
  plan.dispatch({.code = &frame_code}, p, {y.rows(), accesses_per_pixel * work_per_access},
                {{A, a, p.a_start}, {B, b, p.b_start}, {C, c, p.c_start}, {Y, y, p.y_start}});
}

Refusal frame_refusal(const Offer& offer) {
  const FramePlace place = place_of(offer.graph, offer.node);
  return unless(std::max(place.height * offer.input(0).dim(1), place.width * offer.input(0).dim(2)) < INT32_MAX / 2,
                "the frame is too large for the GPU's 32-bit coordinates");
}

}  // namespace

Rows frame_rows() {
  static constexpr Row rows[] = {row<SampleFrame, lower_frame>(frame_refusal)};
  return rows;
}

}  // namespace plumb::gpu
