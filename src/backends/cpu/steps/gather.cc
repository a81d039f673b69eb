#include <cstring>

#include "backends/cpu/steps/steps.h"
#include "core/check.h"
#include "core/convert.h"
#include "ops/builder.h"
#include "ops/indexing.h"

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

struct GatherJob {
  const Node* node;
  Ref data;
  Ref indices;
  DType index_type;
  Ref positions;
  Ref out;
  int64_t outer;
  int64_t extent;
  int64_t count;
  int64_t slice_bytes;
  int tasks;

  void operator()(const Context& context) const {
    auto* picks = context.at<int64_t>(positions);
    convert_elements(index_type, context.at<std::byte>(indices), DType::Int64, picks, count);
    for (int64_t i = 0; i < count; ++i) {
      if (picks[i] < -extent || picks[i] >= extent) {
        fail(ErrorCode::InvalidArgument, "{}: index {} is outside an axis of extent {}",
             describe_node(node->op, node->origin), picks[i], extent);
      }
      if (picks[i] < 0) picks[i] += extent;
    }
    context.parallel_spans(outer * count, tasks, [&](Span slices, float*) {
      slice_bytes == 4 ? copy_slices(context, slices, std::integral_constant<int64_t, 4>())
                       : copy_slices(context, slices, slice_bytes);
    });
  }

  void copy_slices(const Context& context, Span slices, auto bytes) const {
    const auto* picks = context.at<int64_t>(positions);
    const std::byte* from = context.at<std::byte>(data) + slices.first / count * extent * bytes;
    std::byte* to = context.at<std::byte>(out) + slices.first * bytes;
    int64_t pick = slices.first % count;
    for (int64_t i = 0; i < slices.size(); ++i, to += bytes) {
      std::memcpy(to, from + picks[pick] * bytes, bytes);
      if (++pick < count) continue;
      pick = 0;
      from += extent * bytes;
    }
  }
};

}  // namespace

bool lower_gather(Lowering& plan, const Node& node) {
  const auto* gather = node.op.as<Gather>();
  if (gather == nullptr) return false;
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
  plan.emit(GatherJob{
      &node, plan.dense(node.inputs[0]), plan.dense(node.inputs[1]), plan.graph().type(node.inputs[1]).dtype,
      plan.temporary(DType::Int64, {count}).start, out.start, out.size() / (count * inner), data.shape[axis], count,
      inner * static_cast<int64_t>(size_of(data.dtype)), plan.threads_for(static_cast<double>(out.size()) / 3)});
  return true;
}

}  // namespace plumb::cpu
