#include <algorithm>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/ops/matmul.h"

namespace plumb::gpu {
namespace {

#include "runtime/backends/gpu/kernels/attention_parameters.inc"

/// As two products and a softmax, with the scores in memory.
void emit_in_steps(Lowering& plan, const Node& node, float scale, const View& y, const Shape& shape) {
  const View keys = plan.view(node.inputs[1]);
  const View scores = padded_temporary(plan, DType::Float32, shape);
  Ints swapped = identity_permutation(keys.rank());
  std::swap(swapped.back(), swapped[keys.rank() - 2]);
  Epilogue masking;
  if (node.input(3) != no_value)
    masking = {.residual = plan.view(node.inputs[3]).broadcast(shape), .flags = RESIDUAL_FIRST};
  emit_matmul(plan, plan.view(node.inputs[0]), {in_quads(plan, keys.permuted(swapped))}, scores, masking, scale);
  emit_softmax(plan, scores);
  emit_matmul(plan, scores, {in_quads(plan, plan.view(node.inputs[2]))}, y);
}

/// Of a thread's loops in attention.kernel.
int64_t turns_of(int64_t keys, int64_t depth) { return ceil_div(keys, GROUP_SIZE) * (depth / 4 + 2 * GROUP_SIZE); }

bool fits_one_pass(const Lowering& plan, const View& y, int64_t keys, int64_t depth) {
  return y.rank() <= 4 && y.shape[y.rank() - 2] >= QUERIES_IN_GROUP && y.columns() <= GROUP_SIZE && is_in_quads(y) &&
         depth % 4 == 0 && turns_of(keys, depth) <= longest_sum && !has_few_registers(plan.device());
}

/// `view` has the batch axes of the result, of which there are at most two.
Matrices matrices_of(const View& view) {
  const auto stride = [&](int from_end) { return view.rank() < from_end ? 0 : view.strides[view.rank() - from_end]; };
  return {0, narrow(stride(2)), narrow(stride(3)), narrow(stride(4))};
}

/// Copies both into one buffer, which a kernel can bind in one slot.
void join(Lowering& plan, View& keys, View& values) {
  const View both =
      plan.temporary(keys.dtype == values.dtype ? keys.dtype : DType::Float32, {keys.size() + values.size()});
  int64_t first = 0;
  for (View* part : {&keys, &values}) {
    const View copy = *both.sliced(0, first, part->size()).reshaped(part->shape);
    plan.copy(*part, copy);
    *part = copy;
    first += copy.size();
  }
}

void emit_in_one_pass(Lowering& plan, const Node& node, float scale, const View& y, const Shape& scores) {
  View k = plan.view(node.inputs[1]);
  View v = plan.view(node.inputs[2]);
  const bool is_masked = node.input(3) != no_value;
  if (is_masked && (k.start.buffer != v.start.buffer || !is_in_quads(k) || !is_in_quads(v))) join(plan, k, v);
  const auto batched = [&](const View& matrices) {
    Shape shape = y.shape;
    std::copy(matrices.shape.end() - 2, matrices.shape.end(), shape.end() - 2);
    return in_quads(plan, matrices).broadcast(shape);
  };
  const View q = batched(plan.view(node.inputs[0]));
  k = batched(k);
  v = batched(v);
  const View mask = is_masked ? plan.view(node.inputs[3]).broadcast(scores) : View{};

  const int64_t queries = y.shape[y.rank() - 2];
  const AttentionParameters p{narrow(queries),
                              narrow(scores.back()),
                              narrow(q.columns()),
                              narrow(y.columns()),
                              narrow(y.rows() / queries),
                              narrow(y.rank() > 2 ? y.shape[y.rank() - 3] : 1),
                              matrices_of(q),
                              matrices_of(k),
                              matrices_of(v),
                              matrices_of(mask),
                              matrices_of(y),
                              narrow(is_masked ? mask.strides.back() : 0),
                              scale};
  const Workload load{p.batches * ceil_div(queries, QUERIES_IN_GROUP) * GROUP_SIZE,
                      round_up(p.keys, GROUP_SIZE) * (p.depth + 2 * GROUP_SIZE) / 4};
  plan.dispatch({.code = &attention_code, .flags = Y_IN_QUADS | (is_masked ? HAS_BIAS : 0)}, p, load,
                {{A, q, p.q.start},
                 {B, k, p.k.start},
                 {is_masked ? B : C, v, p.v.start},
                 {C, mask, p.mask.start},
                 {Y, y, p.y.start}});
}

void lower_attention(Lowering& plan, const Node& node, const Attention& op) {
  plan.describe("attention");
  const Shape& keys = plan.shape(node.inputs[1]);
  const View y = plan.result(node.outputs[0], Fit::Inner);
  Shape scores = y.shape;
  scores.back() = keys[keys.size() - 2];
  (fits_one_pass(plan, y, scores.back(), keys.back()) ? emit_in_one_pass : emit_in_steps)(
      plan, node, static_cast<float>(op.scale), y, scores);
}

Refusal attention_refusal(const Offer& offer) {
  const Type& keys = offer.input(1);
  Shape scores = *offer.output().shape;
  scores.back() = round_up(keys.dim(-2), 4);
  const int64_t joined = element_count(*keys.shape) + element_count(*offer.input(2).shape);
  const Refusal size = offer.tensor_refusal({DType::Float32, element_count(scores) > joined ? scores : Shape{joined}});
  return size ? size : offer.sum_refusal(std::max(keys.dim(-2), keys.dim(-1)));
}

}  // namespace

Rows attention_rows() {
  static constexpr Row rows[] = {row<Attention, lower_attention>(attention_refusal)};
  return rows;
}

}  // namespace plumb::gpu
