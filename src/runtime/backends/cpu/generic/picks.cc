#include "runtime/ops/picks.h"

#include <algorithm>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/backends/cpu/generic/take.h"

namespace plumb::cpu {
namespace {

/// The int64 position of each slice. Finding them checks the indices, so no later action can fail.
Ref emit_locate(Lowering& plan, const Node& node, const Picks& picks) {
  const View indices = plan.view(node.inputs[1]);
  const Ref offsets = plan.temporary(DType::Int64, {std::max(indices.size(), picks.count())}).start;
  emit_convert(plan, indices, View::dense(offsets, DType::Int64, indices.shape));
  plan.emit([&node, picks, offsets](const RunContext& context) {
    try {
      picks.locate(context.at<int64_t>(offsets));
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  });
  return offsets;
}

void emit_gather(Lowering& plan, const Node& node, const Picks& picks) {
  const View out = plan.result(node.outputs[0], Fit::Dense);
  const auto size = static_cast<int64_t>(size_of(out.dtype));
  const Ref data = plan.dense(node.inputs[0]);
  plan.describe("gather");
  emit_take(plan, {data, emit_locate(plan, node, picks), out.start, 1, picks.count(), picks.length() * size, size});
}

/// Slices are applied in order on one thread, since several may hit one place.
struct ScatterJob {
  ScatterMode mode;
  Ref offsets;
  int64_t count;
  int64_t length;
  Ref updates;
  Ref data;
  DType dtype;

  template <class T>
  void run(const RunContext& context) const {
    const std::span<const int64_t> places(context.at<int64_t>(offsets), count);
    update_slices(mode, places, length, context.at<T>(updates), context.at<T>(data));
  }

  void operator()(const RunContext& context) const {
    const auto size = static_cast<int64_t>(size_of(dtype));
    if (mode == ScatterMode::Replace && length >= 8) {
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(context.at<std::byte>(updates, i * length * size), length * size,
                    context.at<std::byte>(data, *context.at<int64_t>(offsets, i) * size));
      }
      return;
    }
    if (mode == ScatterMode::Replace) return with_bits(size_of(dtype), [&]<class Bits>(Bits) { run<Bits>(context); });
    if (dtype == DType::Float32) return run<float>(context);
    with_compute_type(dtype, [&]<class T>(T) { run<T>(context); });
  }
};

void emit_scatter(Lowering& plan, const Node& node, const Picks& picks, ScatterMode mode) {
  const View out = plan.result(node.outputs[0], Fit::Dense);
  DType as = out.dtype;
  if (mode != ScatterMode::Replace && as != DType::Float32) {
    with_compute_type(out.dtype, [&]<class T>(T) { as = DTypeOf<T>::value; });
  }
  const View work = as == out.dtype ? out : plan.temporary(as, out.shape);
  const View updates = dense_as(plan, plan.view(node.inputs[2]), as);
  plan.describe("scatter");
  emit_convert(plan, plan.view(node.inputs[0]), work);
  plan.emit(
      ScatterJob{mode, emit_locate(plan, node, picks), picks.count(), picks.length(), updates.start, work.start, as});
  emit_convert(plan, work, out);
}

}  // namespace

bool lower_picks(Lowering& plan, const Node& node) {
  const auto shape = [&](size_t i) -> const Shape& { return plan.shape(node.inputs[i]); };
  if (const auto* gather = node.op.as<GatherElements>()) {
    emit_gather(plan, node, Picks::elements(shape(0), shape(1), gather->axis));
  } else if (const auto* gather_nd = node.op.as<GatherNd>()) {
    emit_gather(plan, node, Picks::slices(shape(0), shape(1), gather_nd->batch_dims));
  } else if (const auto* scatter = node.op.as<ScatterElements>()) {
    emit_scatter(plan, node, Picks::elements(shape(0), shape(1), scatter->axis), scatter->mode);
  } else if (const auto* scatter_nd = node.op.as<ScatterNd>()) {
    emit_scatter(plan, node, Picks::slices(shape(0), shape(1), 0), scatter_nd->mode);
  } else {
    return false;
  }
  return true;
}

}  // namespace plumb::cpu
