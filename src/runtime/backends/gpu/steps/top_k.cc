#include <algorithm>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/ops/selection.h"

namespace plumb::gpu {
namespace {

#include "runtime/backends/gpu/kernels/top_k_parameters.inc"

/// The first pass compares all pairs within runs of this length.
constexpr int first_run = 64;

void lower_top_k(Lowering& plan, const Node& node, const TopK& op) {
  plan.describe("top_k");
  const View given = plan.view(node.inputs[0]);
  const int last = given.rank() - 1;
  Ints order = identity_permutation(given.rank());
  std::swap(order[normalize_axis(op.axis, given.rank())], order[last]);
  const View x = plan.fitted(given.permuted(order), Fit::Rows);
  const View values = plan.result(node.outputs[0], Fit::Any, order);
  const View indices = plan.result(node.outputs[1], Fit::Any, order);

  TopKParameters p{narrow(x.size()), narrow(x.columns()), narrow(values.columns()), first_run, op.largest ? 1 : 0};
  const std::array entries = {plan.temporary(DType::Int64, x.shape), plan.temporary(DType::Int64, x.shape)};
  View sorted = x;
  for (int pass = 0; pass == 0 || p.run / 2 < p.line_length; ++pass, p.run *= 2) {
    p.a_line = narrow(sorted.row_stride());
    plan.dispatch({.code = &top_k_code}, p, {x.size(), first_run * work_per_access / 4},
                  {{A, sorted, p.a_start}, {Y, entries[pass % 2], p.y_start}});
    sorted = entries[pass % 2];
  }
  // An entry's low word is its index.
  View best{sorted.start, DType::Int32, values.shape, sorted.strides};
  for (int64_t& stride : best.strides) stride *= 2;
  plan.copy(best, indices);
  emit_gather(plan, x.sliced(last, 0, 1), x.columns(), 1, best, {}, values);
}

Refusal top_k_refusal(const Offer& offer) {
  if (offer.input(0).dtype == DType::Int64) return "the GPU kernel sorts nothing wider than 32 bits";
  return offer.tensor_refusal({DType::Int64, offer.input(0).shape});
}

}  // namespace

Rows top_k_rows() {
  static constexpr Row rows[] = {row<TopK, lower_top_k>(top_k_refusal)};
  return rows;
}

}  // namespace plumb::gpu
