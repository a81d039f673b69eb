#include <algorithm>

#include "ops/builder.h"
#include "ops/movement.h"
#include "ops/reshape.h"
#include "runtime/step_planner.h"

namespace plumb {
namespace {

View reshape(StepPlanner& plan, const View& input, const Shape& shape) {
  if (std::optional<View> same = input.reshaped(shape)) return std::move(*same);
  // A copy with only the innermost axis out of order may do, and then spares two transposing ones.
  const Ints by_stride = input.memory_order();
  Ints order = identity_permutation(input.rank());
  std::rotate(order.begin() + by_stride.back(), order.begin() + by_stride.back() + 1, order.end());
  const Shape reordered = permute(input.shape, order);
  const View trial = View::dense({}, input.dtype, reordered).permuted(inverse_permutation(order));
  if (trial.reshaped(shape)) {
    return *plan.fitted(input.permuted(order), Fit::Dense).permuted(inverse_permutation(order)).reshaped(shape);
  }
  return *plan.fitted(input, Fit::Dense).reshaped(shape);
}

View slice(const Graph& graph, const Node& node, View part) {
  const auto operand = [&](size_t i) { return constant_ints(graph, node.input(i)).value_or(Ints{}); };
  const std::vector<SliceAxis> axes = Slice::resolve(part.shape, operand(1), operand(2), operand(3), operand(4));
  for (int axis = 0; axis < part.rank(); ++axis)
    part = part.sliced(axis, axes[axis].start, axes[axis].count, axes[axis].step);
  return part;
}

}  // namespace

bool define_views(StepPlanner& plan, const Node& node) {
  const ValueId result = node.outputs[0];
  if (only_reshapes(node.op)) {
    plan.define(result, reshape(plan, plan.view(node.inputs[0]), plan.shape(result)));
  } else if (const auto* transpose = node.op.as<Transpose>()) {
    const View input = plan.view(node.inputs[0]);
    plan.define(result, input.permuted(transpose->resolve(input.rank())));
  } else if (node.op.as<Slice>() != nullptr) {
    plan.define(result, slice(plan.graph(), node, plan.view(node.inputs[0])));
  } else if (node.op.as<Expand>() != nullptr) {
    plan.define(result, plan.view(node.inputs[0]).broadcast(plan.shape(result)));
  } else if (const auto* split = node.op.as<Split>()) {
    const View input = plan.view(node.inputs[0]);
    const int axis = normalize_axis(split->axis, input.rank());
    int64_t first = 0;
    for (const ValueId part : node.outputs) {
      plan.define(part, input.sliced(axis, first, plan.shape(part)[axis]));
      first += plan.shape(part)[axis];
    }
  } else {
    return false;
  }
  return true;
}

}  // namespace plumb
