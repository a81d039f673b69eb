#include "runtime/backends/cpu/int8/steps.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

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

}  // namespace

bool lower_shuffle(Lowering& plan, const Node& node) {
  if (node.op.as<Concat>() == nullptr || node.inputs.size() != 2) return false;
  const bool is_bytes = size_of(plan.graph().type(node.outputs[0]).dtype) == 1;
  if (!is_bytes && !plan.computes_in_floats(node)) return false;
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
  plan.with_floats([&]<class T>() {
    plan.emit([a = RowsRef(a), b = RowsRef(b), out = RowsRef(out), extent = Extent{a.rows(), a.columns()},
               tasks = plan.threads_for(out.size(), plan.costs().copy)](const RunContext& context) {
      context.parallel_spans(extent.rows, tasks, [&](Span rows, float*) {
        context.kernels.of<T>().interleave(context.read<T>(a, rows.first), context.read<T>(b, rows.first),
                                           context.write<T>(out, rows.first), {rows.size(), extent.columns});
      });
    });
  });
  return true;
}

}  // namespace plumb::cpu
