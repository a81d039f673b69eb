#include "runtime/backends/cpu/generic/map.h"
#include "runtime/backends/cpu/generic/take.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/core/check.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/indexing.h"

namespace plumb::cpu {
namespace {

/// Constant indices that step evenly are a slice.
std::optional<View> as_view(const View& data, int axis, Ints indices, const Shape& shape) {
  for (int64_t& index : indices) {
    if (index < -data.shape[axis] || index >= data.shape[axis]) return std::nullopt;
    if (index < 0) index += data.shape[axis];
  }
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  for (size_t i = 1; i < indices.size(); ++i) {
    if (indices[i] - indices[i - 1] != step) return std::nullopt;
  }
  return data.sliced(axis, indices[0], std::ssize(indices), step).reshaped(shape);
}

}  // namespace

Ref emit_picks(Lowering& plan, const Node& node, int64_t extent) {
  const View indices = plan.view(node.inputs[1]);
  const View positions = plan.temporary(DType::Int64, indices.shape);
  emit_convert(plan, indices, positions);
  plan.emit([&node, extent, start = positions.start, count = positions.size()](const RunContext& context) {
    for (int64_t& pick : std::span(context.at<int64_t>(start), count)) {
      if (pick < -extent || pick >= extent) {
        fail(ErrorCode::InvalidArgument, "{}: index {} is outside an axis of extent {}",
             describe_node(node.op, node.origin), pick, extent);
      }
      if (pick < 0) pick += extent;
    }
  });
  return positions.start;
}

bool lower_gather(Lowering& plan, const Node& node) {
  const auto* gather = node.op.as<Gather>();
  const ValueId result = node.outputs[0];
  const View data = plan.view(node.inputs[0]);
  const int axis = normalize_axis(gather->axis, data.rank());
  if (std::optional<Ints> known = constant_ints(plan.graph(), node.inputs[1])) {
    if (std::optional<View> slice = as_view(data, axis, std::move(*known), plan.shape(result))) {
      plan.define(result, std::move(*slice));
      return true;
    }
  }
  const int64_t count = element_count(plan.shape(node.inputs[1]));
  const int64_t inner = element_count({data.shape.begin() + axis + 1, data.shape.end()});
  const View out = plan.result(result, Fit::Dense);
  plan.describe("gather");
  const int64_t slice_bytes = inner * static_cast<int64_t>(size_of(data.dtype));
  emit_take(plan, {plan.dense(node.inputs[0]), emit_picks(plan, node, data.shape[axis]), out.start,
                   out.size() / (count * inner), count, slice_bytes, slice_bytes, data.shape[axis] * slice_bytes});
  return true;
}

}  // namespace plumb::cpu
