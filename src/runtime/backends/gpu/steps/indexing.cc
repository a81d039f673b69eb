// Operators that become gathers.

#include "runtime/ops/indexing.h"

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"

namespace plumb::gpu {
namespace {

/// first, first + step, ... in row-major order.
Tensor counting(const Shape& shape, int64_t first, int64_t step = 1) {
  Tensor numbers = Tensor::uninitialized(DType::Int32, shape);
  for (int64_t i = 0; i < numbers.size(); ++i) numbers.values<int32_t>()[i] = narrow(first + i * step);
  return numbers;
}

/// Reads each element of `y` at an offset, which is known to be valid, from that of `elements`.
void gather_flat(Lowering& plan, const View& elements, const View& offsets, const View& y) {
  emit_gather(plan, elements, INT32_MAX, 1, offsets, {}, y);
}

/// Each index of a tuple looks up its part of the offset, which also checks it.
void lower_gather_nd(Lowering& plan, const Node& node, const GatherNd& op) {
  plan.describe("gather");
  const int batch_axes = narrow(op.batch_dims);
  const View data = plan.fitted(plan.view(node.inputs[0]), Fit::Dense);
  const View tuples = plan.view(node.inputs[1]);
  const Ints strides = contiguous_strides(data.shape);
  const int last = tuples.rank() - 1;
  const View check = plan.check(node, "an index is outside its axis");
  View offsets = plan.temporary(DType::Int32, tuples.sliced(last, 0, 1).shape);
  const View part = plan.temporary(DType::Int32, offsets.shape);
  for (int i = 0; i < tuples.columns(); ++i) {
    const int64_t extent = data.shape[batch_axes + i];
    const View table = plan.hold(counting({extent}, 0, strides[batch_axes + i]));
    emit_gather(plan, table.sliced(0, 0, 1), extent, 1, tuples.sliced(last, i, 1), check, i == 0 ? offsets : part);
    if (i > 0) emit_elementwise(plan, OP_ADD, offsets, part, offsets);
  }
  const int picked_end = batch_axes + narrow(tuples.columns());
  gather_flat(plan, with_unit_axes(data, batch_axes, picked_end, last - batch_axes),
              with_unit_axes(offsets, last, last + 1, data.rank() - picked_end),
              plan.result(node.outputs[0], Fit::Any));
}

/// With constant indices, the reference kernel can say in advance where each element of the result comes from.
void lower_scatter(Lowering& plan, const Node& node) {
  plan.describe("scatter");
  const View data = plan.view(node.inputs[0]);
  const View updates = plan.view(node.inputs[2]);
  const View y = plan.result(node.outputs[0], Fit::Any);
  const View both = plan.temporary(y.dtype, {data.size() + updates.size()});
  plan.copy(data, *both.sliced(0, 0, data.size()).reshaped(data.shape));
  plan.copy(updates, *both.sliced(0, data.size(), updates.size()).reshaped(updates.shape));
  const std::array places = {counting(data.shape, 0), plan.graph().constant(node.inputs[1])->tensor(),
                             counting(updates.shape, data.size())};
  gather_flat(plan, both.sliced(0, 0, 1), plan.hold(node.op.evaluate(places)[0]), y);
}

template <class Scatter>
Refusal scatter_refusal(const Offer& offer) {
  if (offer.node.op.as<Scatter>()->mode != ScatterMode::Replace ||
      offer.graph.constant(offer.node.inputs[1]) == nullptr)
    return "the GPU scatters only by replacing, at constant indices";
  const Type& data = offer.input(0);
  const int64_t count = element_count(*data.shape) + element_count(*offer.input(2).shape);
  return offer.tensor_refusal({size_of(data.dtype) < 4 ? DType::Int32 : data.dtype, Shape{count}});
}

}  // namespace

Rows indexing_rows() {
  static constexpr Row rows[] = {
      row<GatherNd, lower_gather_nd>(),
      {ScatterNd::name, lower_scatter, scatter_refusal<ScatterNd>},
      {ScatterElements::name, lower_scatter, scatter_refusal<ScatterElements>},
  };
  return rows;
}

}  // namespace plumb::gpu
