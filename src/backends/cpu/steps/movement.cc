#include "ops/movement.h"

#include <algorithm>

#include "backends/cpu/int8/steps.h"
#include "backends/cpu/steps/copy.h"
#include "backends/cpu/steps/steps.h"
#include "ops/builder.h"
#include "ops/reshape.h"

namespace plumb::cpu {
namespace {

/// Splits the last axis in two halves, swaps the two new axes and merges them again. Empty if the nodes after
/// `value` do anything else.
std::vector<const Node*> find_shuffle(const Lowering& plan, ValueId value) {
  const Node* split = plan.sole_consumer(value);
  if (split == nullptr || !only_reshapes(split->op)) return {};
  const Node* swap = plan.sole_consumer(split->outputs[0]);
  if (swap == nullptr || swap->op.as<Transpose>() == nullptr) return {};
  const Node* merge = plan.sole_consumer(swap->outputs[0]);
  if (merge == nullptr || !only_reshapes(merge->op) || plan.shape(merge->outputs[0]) != plan.shape(value)) return {};

  const Shape& halves = plan.shape(split->outputs[0]);
  const int rank = static_cast<int>(halves.size());
  if (rank < 2 || halves[rank - 2] != 2 || 2 * halves.back() != plan.shape(value).back()) return {};
  Ints swapped = identity_permutation(rank);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  if (swap->op.as<Transpose>()->resolve(rank) != swapped) return {};
  return {split, swap, merge};
}

/// Fills the border of one axis from the input indices that it repeats, a run of even steps at a time.
void emit_border(Lowering& plan, const View& inside, const View& whole, int axis, const Ints& sources, Span border) {
  for (int64_t first = border.first; first < border.end;) {
    const int64_t step = first + 1 < border.end ? sources[first + 1] - sources[first] : 0;
    int64_t end = first + 1;
    while (end < border.end && sources[end] - sources[end - 1] == step) ++end;
    emit_copy(plan, inside.sliced(axis, sources[first], end - first, step), whole.sliced(axis, first, end - first));
    first = end;
  }
}

}  // namespace

bool lower_shuffle(Lowering& plan, const Node& node) {
  if (node.op.as<Concat>() == nullptr || node.inputs.size() != 2) return false;
  const bool is_bytes = size_of(plan.graph().type(node.outputs[0]).dtype) == 1;
  if (!is_bytes && !plan.is_float32(node.outputs[0])) return false;
  const Shape& half = plan.shape(node.inputs[0]);
  if (half != plan.shape(node.inputs[1]) || plan.shape(node.outputs[0]).back() != 2 * half.back()) return false;
  const std::vector<const Node*> shuffle = find_shuffle(plan, node.outputs[0]);
  if (shuffle.empty()) return false;
  for (const Node* part : shuffle) plan.absorb(*part);

  const View a = plan.fitted(plan.view(node.inputs[0]), Fit::Rows);
  const View b = plan.fitted(plan.view(node.inputs[1]), Fit::Rows);
  const View out = plan.result(shuffle.back()->outputs[0], Fit::Rows);
  plan.describe("shuffle");
  if (is_bytes) {
    emit_interleaved_bytes(plan, {a, b}, out);
    return true;
  }
  plan.emit([a = RowsRef(a), b = RowsRef(b), out = RowsRef(out), extent = Extent{a.rows(), a.columns()},
             tasks = plan.threads_for(static_cast<double>(out.size()) / 3)](const Context& context) {
    context.parallel_spans(extent.rows, tasks, [&](Span rows, float*) {
      context.kernels.interleave(context.read(a, rows.first), context.read(b, rows.first),
                                 context.write(out, rows.first), {rows.size(), extent.columns});
    });
  });
  return true;
}

bool lower_concat(Lowering& plan, const Node& node) {
  const auto* concat = node.op.as<Concat>();
  if (concat == nullptr) return false;
  const View whole = plan.result(node.outputs[0], Fit::Any, plan.view(node.inputs[0]).memory_order());
  const View out = plan.view(node.outputs[0]);
  const int axis = normalize_axis(concat->axis, whole.rank());
  int64_t first = 0;
  for (const ValueId input : node.inputs) {
    const View part = plan.view(input);
    emit_copy(plan, part, out.sliced(axis, first, part.shape[axis]));
    first += part.shape[axis];
  }
  return true;
}

bool lower_pad(Lowering& plan, const Node& node) {
  const auto* pad = node.op.as<Pad>();
  if (pad == nullptr) return false;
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
  if (pad->mode == PadMode::Constant || in.size() == 0) {
    const bool has_fill = node.input(2) != no_value && element_count(plan.shape(node.inputs[2])) > 0;
    emit_padded_copy(plan, in, out, pads,
                     has_fill ? plan.view(node.inputs[2]) : plan.hold(Tensor::zeros(in.dtype, {})));
    return true;
  }
  // The filled part grows by one axis at a time, so the corners come from the borders.
  std::vector<View> filled = {out};
  for (int axis = 0; axis < rank; ++axis) filled.push_back(filled.back().sliced(axis, pads[axis], in.shape[axis]));
  emit_copy(plan, in, filled.back());
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Ints sources = pad->source_indices(in.shape[axis], pads[axis], pads[rank + axis]);
    emit_border(plan, filled[axis + 1], filled[axis], axis, sources, {0, pads[axis]});
    emit_border(plan, filled[axis + 1], filled[axis], axis, sources, {pads[axis] + in.shape[axis], out.shape[axis]});
  }
  return true;
}

bool lower_tile(Lowering& plan, const Node& node) {
  if (node.op.as<Tile>() == nullptr) return false;
  const View in = plan.view(node.inputs[0]);
  const View out = plan.result(node.outputs[0], Fit::Any);
  View repeated{in.start, in.dtype, {}, {}};
  for (int axis = 0; axis < in.rank(); ++axis) {
    repeated.shape.insert(repeated.shape.end(), {out.shape[axis] / in.shape[axis], in.shape[axis]});
    repeated.strides.insert(repeated.strides.end(), {0, in.strides[axis]});
  }
  emit_copy(plan, repeated, *out.reshaped(repeated.shape));
  return true;
}

}  // namespace plumb::cpu
