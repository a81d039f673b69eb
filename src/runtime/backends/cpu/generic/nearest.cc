#include <algorithm>
#include <utility>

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
  constexpr int64_t short_line = 64;
  const int last = input.rank() - 1;
  // Short lines that shrink are not worth a pass of their own, so one list picks from each plane of them.
  const bool by_planes = passes.size() > 1 && passes.back() == last && passes.end()[-2] == last - 1 &&
                         axes[order[last]].output < std::min<int64_t>(axes[order[last]].input, short_line);
  if (by_planes) passes.pop_back();
  for (const int place : passes) {
    const int end = by_planes && place == last - 1 ? last + 1 : place + 1;
    Shape shape = current.shape;
    Ints picks = {0};
    int64_t extent = 1;
    for (int at = place; at < end; ++at) {
      const ResizeAxis& axis = axes[order[at]];
      shape[at] = axis.output;
      extent *= axis.input;
      for (const int64_t outer : std::exchange(picks, {})) {
        for (const int64_t index : axis.indices) picks.push_back(outer * axis.input + index);
      }
    }
    const View next =
        place == passes.back() ? plan.result(node.outputs[0], Fit::Dense, order) : plan.temporary(input.dtype, shape);
    const int64_t slice_bytes =
        element_count({shape.begin() + end, shape.end()}) * static_cast<int64_t>(size_of(input.dtype));
    emit_take(plan, {current.start, plan.hold(Tensor::from({std::ssize(picks)}, picks)).start, next.start,
                     element_count({shape.begin(), shape.begin() + place}), std::ssize(picks), slice_bytes, slice_bytes,
                     extent * slice_bytes});
    current = next;
  }
  return true;
}

}  // namespace plumb::cpu
