#include <algorithm>
#include <bit>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/plan/resize_axes.h"

namespace plumb::gpu {
namespace {

/// The taps of one axis, as a view that moves only along that axis. A tap is an offset and a weight, a word each.
View hold_taps(Lowering& plan, const ResizeAxis& resampling, const View& x, int axis) {
  Ints taps;
  for (size_t i = 0; i < resampling.indices.size(); ++i) {
    const std::array<uint32_t, 2> tap = {static_cast<uint32_t>(resampling.indices[i] * x.strides[axis]),
                                         std::bit_cast<uint32_t>(static_cast<float>(resampling.weights[i]))};
    taps.push_back(std::bit_cast<int64_t>(tap));
  }
  View table{plan.hold(Tensor::from({std::ssize(taps)}, taps)).start, DType::Int64, Shape(x.rank(), 1),
             Ints(x.rank(), resampling.taps)};
  table.shape[axis] = resampling.output;
  return table;
}

void lower_resize(Lowering& plan, const Node& node) {
  const std::vector<ResizeAxis> axes = resize_axes(plan.graph(), node);
  View x = plan.view(node.inputs[0]);
  std::vector<int> changed;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes[axis].is_identity()) changed.push_back(axis);
  }
  if (changed.empty()) {
    plan.define(node.outputs[0], x);
    return;
  }
  plan.describe("resize");
  plan.result(node.outputs[0], Fit::Any, x.memory_order());
  if (!is_float(x.dtype)) {
    for (const int axis : changed) x = taken_along(plan, x, axis, axes[axis].indices);
    plan.copy(x, plan.view(node.outputs[0]));
    return;
  }
  const ResizeAxis unchanged{1, 1, 1, {0}, {1}};
  for (size_t i = 0; i < changed.size(); i += 2) {
    const int outer = changed[i];
    const bool is_pair = i + 1 < changed.size();
    const int inner = is_pair ? changed[i + 1] : outer;
    const ResizeAxis& second = is_pair ? axes[inner] : unchanged;
    Shape shape = x.shape;
    for (const int axis : {outer, inner}) shape[axis] = axes[axis].output;
    const View y = i + 2 >= changed.size() ? plan.view(node.outputs[0]) : plan.temporary(DType::Float32, shape);
    // The taps add multiples of the two strides, which must keep quads aligned.
    const int flags = is_in_quads(x.permuted(x.memory_order())) ? 0 : A_UNALIGNED;
    emit_walk(plan, {.code = &resize_code, .flags = flags},
              {x.sliced(outer, 0, 1).sliced(inner, 0, 1), hold_taps(plan, axes[outer], x, outer),
               hold_taps(plan, second, x, inner), y},
              narrow(axes[outer].taps), narrow(second.taps));
    x = y;
  }
}

Refusal resize_refusal(const Offer& offer) {
  const bool floats = is_float(offer.input(0).dtype);
  const auto is_plain = [&](const ResizeAxis& axis) {
    return axis.outside.empty() && (floats ? axis.taps * axis.taps <= longest_sum : axis.taps == 1);
  };
  return unless(std::ranges::all_of(resize_axes(offer.graph, offer.node), is_plain),
                "the GPU kernels resize with few taps and no extrapolation, and integers only to the nearest");
}

}  // namespace

Rows resize_rows() {
  static constexpr Row rows[] = {
      {Resize::name, lower_resize, resize_refusal},
  };
  return rows;
}

}  // namespace plumb::gpu
