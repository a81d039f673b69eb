#include "ops/movement.h"

#include <algorithm>

#include "backends/gpu/steps/steps.h"
#include "backends/gpu/steps/walk.h"
#include "core/format.h"
#include "ops/builder.h"
#include "ops/indexing.h"

namespace plumb::gpu {
namespace {

void gather_slices(Lowering& plan, const View& data, int axis, const View& indices, const View& check, const View& y) {
  emit_gather(plan, with_unit_axes(data, axis, axis + 1, indices.rank()), data.shape[axis], data.strides[axis],
              with_unit_axes(indices, indices.rank(), indices.rank(), data.rank() - axis - 1), check, y);
}

View result_like(Lowering& plan, ValueId value, const View& model) {
  plan.result(value, Fit::Any, model.memory_order());
  return plan.view(value);
}

View index_check(Lowering& plan, const Node& node, int64_t extent) {
  return plan.check(node, format("an index is outside the {} entries of its axis", extent));
}

void lower_gather(Lowering& plan, const Node& node, int64_t signed_axis) {
  const View data = plan.view(node.inputs[0]);
  const int axis = normalize_axis(signed_axis, data.rank());
  const std::optional<Ints> known = constant_ints(plan.graph(), node.inputs[1]);
  const int64_t extent = data.shape[axis];
  if (known && known->size() == 1 && -extent <= known->front() && known->front() < extent) {
    return plan.define(node.outputs[0],
                       *data.sliced(axis, (known->front() + extent) % extent, 1).reshaped(plan.shape(node.outputs[0])));
  }
  plan.describe("gather");
  gather_slices(plan, data, axis, plan.view(node.inputs[1]), index_check(plan, node, extent),
                plan.result(node.outputs[0], Fit::Any));
}

void lower_gather_elements(Lowering& plan, const Node& node, int64_t signed_axis) {
  const View data = plan.view(node.inputs[0]);
  const int axis = normalize_axis(signed_axis, data.rank());
  View lines = data;
  lines.shape = plan.shape(node.outputs[0]);
  lines.shape[axis] = 1;
  plan.describe("gather");
  emit_gather(plan, lines, data.shape[axis], data.strides[axis], plan.view(node.inputs[1]),
              index_check(plan, node, data.shape[axis]), plan.result(node.outputs[0], Fit::Any));
}

void lower_concat(Lowering& plan, const Node& node, int64_t signed_axis) {
  const View whole = result_like(plan, node.outputs[0], plan.view(node.inputs[0]));
  const int axis = normalize_axis(signed_axis, whole.rank());
  int64_t first = 0;
  for (const ValueId input : node.inputs) {
    const int64_t count = plan.shape(input)[axis];
    if (count > 0) plan.copy(plan.view(input), whole.sliced(axis, first, count));
    first += count;
  }
}

void pad_with_constant(Lowering& plan, const Node& node, const Ints& pads, View x, View y) {
  const bool has_fill = node.input(2) != no_value && element_count(plan.shape(node.inputs[2])) > 0;
  plan.copy(has_fill ? *plan.view(node.inputs[2]).reshaped({}) : plan.filled(x.dtype, 0, {}), y);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t from = std::max<int64_t>(0, -pads[axis]);
    const int64_t to = std::max<int64_t>(0, pads[axis]);
    const int64_t count = std::min(x.shape[axis] - from, y.shape[axis] - to);
    if (count <= 0) return;
    x = x.sliced(axis, from, count);
    y = y.sliced(axis, to, count);
  }
  plan.copy(x, y);
}

void lower_pad(Lowering& plan, const Node& node, const Pad& pad) {
  View x = plan.view(node.inputs[0]);
  const View y = result_like(plan, node.outputs[0], x);
  const Ints pads = Pad::resolve(x.rank(), *constant_ints(plan.graph(), node.inputs[1]),
                                 constant_ints(plan.graph(), node.input(3)).value_or(Ints{}));
  plan.describe("pad");
  if (pad.mode == PadMode::Constant) return pad_with_constant(plan, node, pads, x, y);
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (pads[axis] == 0 && pads[y.rank() + axis] == 0) continue;
    x = taken_along(plan, x, axis, pad.source_indices(x.shape[axis], pads[axis], pads[y.rank() + axis]));
  }
  plan.copy(x, y);
}

void lower_tile(Lowering& plan, const Node& node) {
  const View x = plan.view(node.inputs[0]);
  const View y = plan.result(node.outputs[0], Fit::Any);
  View repeated{x.start, x.dtype, {}, {}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    repeated.shape.insert(repeated.shape.end(), {y.shape[axis] / x.shape[axis], x.shape[axis]});
    repeated.strides.insert(repeated.strides.end(), {0, x.strides[axis]});
  }
  plan.copy(repeated, *y.reshaped(repeated.shape));
}

}  // namespace

void emit_gather(Lowering& plan, const View& data, int64_t extent, int64_t stride, const View& indices,
                 const View& check, const View& y, int flags) {
  emit_walk(plan, {.code = &integer_code, .operation = OP_GATHER, .flags = flags}, {data, indices, check, y},
            narrow(extent), narrow(stride));
}

View taken_along(Lowering& plan, const View& x, int axis, const Ints& indices) {
  Shape shape = x.shape;
  shape[axis] = std::ssize(indices);
  View taken = plan.temporary(x.dtype, shape);
  gather_slices(plan, x, axis, plan.hold(Tensor::from({shape[axis]}, indices)), {}, taken);
  return taken;
}

bool lower_movement(Lowering& plan, const Node& node) {
  if (const auto* concat = node.op.as<Concat>()) {
    lower_concat(plan, node, concat->axis);
  } else if (const auto* gather = node.op.as<Gather>()) {
    lower_gather(plan, node, gather->axis);
  } else if (const auto* elements = node.op.as<GatherElements>()) {
    lower_gather_elements(plan, node, elements->axis);
  } else if (const auto* pad = node.op.as<Pad>()) {
    lower_pad(plan, node, *pad);
  } else if (node.op.as<Tile>() != nullptr) {
    lower_tile(plan, node);
  } else {
    return define_views(plan, node);
  }
  return true;
}

}  // namespace plumb::gpu
