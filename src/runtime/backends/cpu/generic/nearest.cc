#include <algorithm>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/take.h"
#include "runtime/ops/resize.h"
#include "runtime/plan/resize_axes.h"

namespace plumb::cpu {

bool lower_nearest(Lowering& plan, const Node& node) {
  const auto* resize = node.op.as<Resize>();
  if (resize->mode != ResizeMode::Nearest) return false;
  const std::vector<ResizeAxis> axes = resize_axes(plan.graph(), node);
  if (std::any_of(axes.begin(), axes.end(), [](const ResizeAxis& axis) { return !axis.outside.empty(); })) return false;

  const View input = plan.view(node.inputs[0]);
  const Ints order = input.memory_order();
  // Axes that shrink go first, outermost first; those that grow go innermost first. The most bytes then move in long
  // slices.
  std::vector<int> passes;
  for (int place = input.rank() - 1; place >= 0; --place) {
    const ResizeAxis& axis = axes[order[place]];
    if (!axis.is_identity()) passes.insert(axis.output < axis.input ? passes.begin() : passes.end(), place);
  }
  if (passes.empty()) {
    plan.define(node.outputs[0], input);
    return true;
  }
  View current = plan.fitted(input.permuted(order), Fit::Dense);
  plan.describe("nearest");
  for (const int place : passes) {
    const ResizeAxis& axis = axes[order[place]];
    Shape shape = current.shape;
    shape[place] = axis.output;
    const View next =
        place == passes.back() ? plan.result(node.outputs[0], Fit::Dense, order) : plan.temporary(input.dtype, shape);
    const int64_t slice_bytes =
        element_count({shape.begin() + place + 1, shape.end()}) * static_cast<int64_t>(size_of(input.dtype));
    emit_take(plan, {current.start, plan.hold(Tensor::from({axis.output}, axis.indices)).start, next.start,
                     element_count({shape.begin(), shape.begin() + place}), axis.output, slice_bytes, slice_bytes,
                     axis.input * slice_bytes});
    current = next;
  }
  return true;
}

}  // namespace plumb::cpu
