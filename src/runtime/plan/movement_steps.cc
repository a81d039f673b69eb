#include <algorithm>

#include "runtime/core/build_parts.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"
#include "runtime/plan/step_planner.h"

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

void lower_slice(StepPlanner& plan, const Node& node) {
  View part = plan.view(node.inputs[0]);
  const auto operand = [&](size_t i) { return constant_ints(plan.graph(), node.input(i)).value_or(Ints{}); };
  const std::vector<SliceAxis> axes = Slice::resolve(part.shape, operand(1), operand(2), operand(3), operand(4));
  for (int axis = 0; axis < part.rank(); ++axis)
    part = part.sliced(axis, axes[axis].start, axes[axis].count, axes[axis].step);
  plan.define(node.outputs[0], part);
}

/// Fills the border of one axis from the input indices that it repeats, a run of even steps at a time.
void copy_border(StepPlanner& plan, const View& inside, const View& whole, int axis, const Ints& sources, int64_t first,
                 int64_t last) {
  while (first < last) {
    const int64_t step = first + 1 < last ? sources[first + 1] - sources[first] : 0;
    int64_t end = first + 1;
    while (end < last && sources[end] - sources[end - 1] == step) ++end;
    plan.copy(inside.sliced(axis, sources[first], end - first, step), whole.sliced(axis, first, end - first));
    first = end;
  }
}

void lower_concat(StepPlanner& plan, const Node& node) {
  const View whole = plan.result(node.outputs[0], Fit::Any, plan.view(node.inputs[0]).memory_order());
  const View out = plan.view(node.outputs[0]);
  const int axis = normalize_axis(node.op.as<Concat>()->axis, whole.rank());
  int64_t first = 0;
  for (const ValueId input : node.inputs) {
    const int64_t count = plan.shape(input)[axis];
    if (count > 0) plan.copy(plan.view(input), out.sliced(axis, first, count));
    first += count;
  }
}

void lower_pad(StepPlanner& plan, const Node& node) {
  const Pad& pad = *node.op.as<Pad>();
  const Graph& graph = plan.graph();
  const int rank = graph.type(node.inputs[0]).rank();
  Ints pads =
      Pad::resolve(rank, *constant_ints(graph, node.inputs[1]), constant_ints(graph, node.input(3)).value_or(Ints{}));
  View in = plan.view(node.inputs[0]);
  plan.result(node.outputs[0], Fit::Inner, in.memory_order());
  const View out = plan.view(node.outputs[0]);
  plan.describe("pad");
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t first = -std::min<int64_t>(pads[axis], 0);
    const int64_t kept = in.shape[axis] - first + std::min<int64_t>(pads[rank + axis], 0);
    in = kept > 0 ? in.sliced(axis, first, kept) : in.sliced(axis, 0, 0);
    pads[axis] = kept > 0 ? pads[axis] + first : 0;
    pads[rank + axis] = out.shape[axis] - in.shape[axis] - pads[axis];
  }
  if (pad.mode == PadMode::Constant || in.size() == 0) {
    const bool has_fill = node.input(2) != no_value && element_count(plan.shape(node.inputs[2])) > 0;
    copy_padded(plan, in, out, pads, has_fill ? plan.view(node.inputs[2]) : plan.zero(in.dtype));
    return;
  }
  // The filled part grows by one axis at a time, so the corners come from the borders.
  std::vector<View> filled = {out};
  for (int axis = 0; axis < rank; ++axis) filled.push_back(filled.back().sliced(axis, pads[axis], in.shape[axis]));
  plan.copy(in, filled.back());
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Ints sources = pad.source_indices(in.shape[axis], pads[axis], pads[rank + axis]);
    copy_border(plan, filled[axis + 1], filled[axis], axis, sources, 0, pads[axis]);
    copy_border(plan, filled[axis + 1], filled[axis], axis, sources, pads[axis] + in.shape[axis], out.shape[axis]);
  }
}

void lower_tile(StepPlanner& plan, const Node& node) {
  const View in = plan.view(node.inputs[0]);
  const View out = plan.result(node.outputs[0], Fit::Any);
  View repeated{in.start, in.dtype, {}, {}};
  for (int axis = 0; axis < in.rank(); ++axis) {
    repeated.shape.insert(repeated.shape.end(), {out.shape[axis] / in.shape[axis], in.shape[axis]});
    repeated.strides.insert(repeated.strides.end(), {0, in.strides[axis]});
  }
  plan.copy(repeated, *out.reshaped(repeated.shape));
}

void lower_reshape(StepPlanner& plan, const Node& node) {
  plan.define(node.outputs[0], reshape(plan, plan.view(node.inputs[0]), plan.shape(node.outputs[0])));
}

void lower_transpose(StepPlanner& plan, const Node& node) {
  const View input = plan.view(node.inputs[0]);
  plan.define(node.outputs[0], input.permuted(node.op.as<Transpose>()->resolve(input.rank())));
}

void lower_expand(StepPlanner& plan, const Node& node) {
  plan.define(node.outputs[0], plan.view(node.inputs[0]).broadcast(plan.shape(node.outputs[0])));
}

void lower_split(StepPlanner& plan, const Node& node) {
  const View input = plan.view(node.inputs[0]);
  const int axis = normalize_axis(node.op.as<Split>()->axis, input.rank());
  int64_t first = 0;
  for (const ValueId part : node.outputs) {
    plan.define(part, input.sliced(axis, first, plan.shape(part)[axis]));
    first += plan.shape(part)[axis];
  }
}

using Lower = void (*)(StepPlanner& plan, const Node& node);

template <class T>
constexpr std::pair<std::string_view, Lower> row(Lower lower) {
  return {T::name, has_part(T::name) ? lower : nullptr};
}

Lower find_lowering(const Op& op) {
  constexpr std::pair<std::string_view, Lower> rows[] = {
      row<Transpose>(lower_transpose), row<Slice>(lower_slice), row<Split>(lower_split), row<Expand>(lower_expand),
      row<Concat>(lower_concat),       row<Pad>(lower_pad),     row<Tile>(lower_tile),
  };
  for (const auto& [name, lower] : rows) {
    if (name == op.name()) return lower;
  }
  return only_reshapes(op) ? lower_reshape : nullptr;
}

}  // namespace

void copy_padded(StepPlanner& plan, const View& from, const View& to, const Ints& before, const View& fill) {
  View inside = to;
  const auto emit_fill = [&](const View& border) {
    plan.copy({fill.start, fill.dtype, border.shape, Ints(border.rank())}, border);
  };
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int64_t end = before[axis] + from.shape[axis];
    emit_fill(inside.sliced(axis, 0, before[axis]));
    emit_fill(inside.sliced(axis, end, to.shape[axis] - end));
    inside = inside.sliced(axis, before[axis], from.shape[axis]);
  }
  plan.copy(from, inside);
}

bool is_strided_movement(const Op& op) { return find_lowering(op) != nullptr; }

bool lower_movement(StepPlanner& plan, const Node& node) {
  const Lower lower = find_lowering(node.op);
  if (lower != nullptr) lower(plan, node);
  return lower != nullptr;
}

}  // namespace plumb
