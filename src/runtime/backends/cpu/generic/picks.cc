#include "runtime/ops/picks.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/backends/cpu/generic/take.h"
#include "runtime/backends/cpu/steps/walk.h"

namespace plumb::cpu {
namespace {

/// Names the node in an error of `check`.
template <class Check>
void in_node(const Node& node, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    rethrow_in(describe_node(node.op, node.origin), error);
  }
}

/// The int64 position of each slice. Finding them checks the indices, so no later action can fail.
Ref emit_locate(Lowering& plan, const Node& node, const Picks& picks) {
  const View indices = plan.view(node.inputs[1]);
  const Ref offsets = plan.temporary(DType::Int64, {std::max(indices.size(), picks.count())}).start;
  emit_convert(plan, indices, View::dense(offsets, DType::Int64, indices.shape));
  plan.emit([&node, picks, offsets](const RunContext& context) {
    in_node(node, [&] { picks.locate(context.at<int64_t>(offsets)); });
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

/// Checks each index as it uses it, so that the indices are read only once.
struct GatherElementsJob {
  const Node* node;
  Walk walk;  ///< Over the result, the indices, and the first element of the data along the axis.
  Ref out;
  Ref indices;
  Ref data;
  int64_t extent;
  int64_t stride;
  size_t element_size;
  int tasks;

  /// Returns an index that is out of range, or null.
  template <class Bits>
  const int64_t* gather(const RunContext& context, const Walk::Block& block) const {
    const auto limit = static_cast<uint64_t>(extent);
    const int64_t axis_step = stride;
    const std::array steps = {walk.column_stride(0), walk.column_stride(1), walk.column_stride(2)};
    const std::array row_steps = {walk.row_stride(0), walk.row_stride(1), walk.row_stride(2)};
    Bits* const first_out = context.at<Bits>(out, walk.offset(0, block));
    const int64_t* const first_index = context.at<int64_t>(indices, walk.offset(1, block));
    const Bits* const first_line = context.at<Bits>(data, walk.offset(2, block));
    const Extent size = block.extent;
    for (int64_t row = 0; row < size.rows; ++row) {
      Bits* to = first_out + row * row_steps[0];
      const int64_t* index = first_index + row * row_steps[1];
      const Bits* line = first_line + row * row_steps[2];
      for (int64_t left = size.columns; left > 0; --left, to += steps[0], index += steps[1], line += steps[2]) {
        const uint64_t place = static_cast<uint64_t>(*index) + (*index < 0 ? limit : 0);
        if (place >= limit) return index;
        *to = line[static_cast<int64_t>(place) * axis_step];
      }
    }
    return nullptr;
  }

  void operator()(const RunContext& context) const {
    std::atomic<const int64_t*> bad_index = nullptr;
    context.parallel_spans(walk.blocks(), tasks, [&](Span blocks, float*) {
      for (int64_t i = blocks.first; i < blocks.end; ++i) {
        const Walk::Block block = walk.block(i);
        const int64_t* bad = with_bits(element_size, [&]<class Bits>(Bits) { return gather<Bits>(context, block); });
        if (bad != nullptr) bad_index = bad;
      }
    });
    if (bad_index != nullptr) in_node(*node, [&] { wrap_index(*bad_index, extent); });
  }
};

void emit_gather_elements(Lowering& plan, const Node& node, int64_t any_axis) {
  const View indices = dense_as(plan, plan.view(node.inputs[1]), DType::Int64);
  const View out = plan.result(node.outputs[0], Fit::Dense);
  View lines = plan.view(node.inputs[0]);
  const int axis = normalize_axis(any_axis, lines.rank());
  const int64_t extent = lines.shape[axis];
  const int64_t stride = std::exchange(lines.strides[axis], 0);
  lines.shape = out.shape;
  constexpr int64_t block_size = 4096;
  Walk walk({out, indices, lines}, block_size);
  walk.avoid_tiny_blocks(block_size);
  plan.describe("gather");
  plan.emit(GatherElementsJob{&node, std::move(walk), out.start, indices.start, lines.start, extent, stride,
                              size_of(out.dtype), plan.threads_for(out.size(), 2)});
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
    emit_gather_elements(plan, node, gather->axis);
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
