#include "runtime/backends/gpu/steps/panels.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/format.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/indexing.h"

namespace plumb::gpu {
namespace {

void gather_slices(Lowering& plan, const View& data, int axis, const View& indices, const View& check, const View& y) {
  emit_gather(plan, with_unit_axes(data, axis, axis + 1, indices.rank()), data.shape[axis], data.strides[axis],
              with_unit_axes(indices, indices.rank(), indices.rank(), data.rank() - axis - 1), check, y);
}

View index_check(Lowering& plan, const Node& node, int64_t extent) {
  return plan.check(node, format("an index is outside the {} entries of its axis", extent));
}

void lower_gather(Lowering& plan, const Node& node, const Gather& op) {
  if (compressed_operand(plan.graph(), node) != no_value)
    return gather_from_panels(plan, node, index_check(plan, node, plan.shape(node.inputs[0])[0]));
  const View data = plan.view(node.inputs[0]);
  const int axis = normalize_axis(op.axis, data.rank());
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

void lower_gather_elements(Lowering& plan, const Node& node, const GatherElements& op) {
  const View data = plan.view(node.inputs[0]);
  const int axis = normalize_axis(op.axis, data.rank());
  View lines = data;
  lines.shape = plan.shape(node.outputs[0]);
  lines.shape[axis] = 1;
  plan.describe("gather");
  emit_gather(plan, lines, data.shape[axis], data.strides[axis], plan.view(node.inputs[1]),
              index_check(plan, node, data.shape[axis]), plan.result(node.outputs[0], Fit::Any));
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

Rows gather_rows() {
  static constexpr Row rows[] = {
      row<Gather, lower_gather>(),
      row<GatherElements, lower_gather_elements>(),
  };
  return rows;
}

}  // namespace plumb::gpu
