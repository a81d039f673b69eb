#include "runtime/ops/cache.h"

#include <algorithm>
#include <utility>

#include "runtime/backends/gpu/caches.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"

namespace plumb::gpu {
namespace {

void lower_update(Lowering& plan, const Node& node) {
  using enum CacheUpdate::Input;
  plan.describe("cache");
  const View start = plan.view(node.inputs[Start]);
  const auto write = [&](ValueId steps, ValueId cache, CacheLayout (*layout_of)(const Shape&)) {
    View dense = plan.temporary(DType::Float32, plan.shape(steps));
    plan.copy(plan.view(steps), dense);
    const CacheUpdateParameters p{.threads = narrow(dense.size()),
                                  .steps = narrow(dense.shape[2]),
                                  .columns = narrow(dense.columns()),
                                  .capacity = narrow(plan.shape(node.inputs[Values])[2]),
                                  .y = layout_of(plan.shape(cache))};
    plan.dispatch({.code = &cache_update_code}, p, {p.threads, 4 * work_per_access},
                  {{A, dense, p.a_start}, {B, start, p.b_start}, {Y, plan.view(cache), p.y.start}});
    return dense;
  };
  const View k = write(node.inputs[K], node.inputs[Keys], layout_of_keys);
  const View v = write(node.inputs[V], node.inputs[Values], layout_of_values);
  const View end = plan.temporary(DType::Int64, {});
  emit_elementwise(plan, OP_ADD, start, plan.filled(DType::Int64, static_cast<double>(k.shape[2]), {}), end);
  plan.define(node.outputs[0], end);
  plan.write_through(node, k, v, end);
}

/// About how many terms a thread adds up if the cache is full.
int64_t terms_of(int64_t capacity, int64_t depth, const CachedAttention& op) {
  return ceil_div(op.window > 0 ? std::min(op.window, capacity) : capacity, GROUP_SIZE) * (depth + GROUP_SIZE * 3 / 2);
}

void lower_attention(Lowering& plan, const Node& node, const CachedAttention& op) {
  using enum CachedAttention::Input;
  plan.describe("attention.cached");
  const auto size_of_input = [&](size_t i) {
    return node.input(i) == no_value ? 0 : element_count(plan.shape(node.inputs[i]));
  };
  const View all = plan.temporary(DType::Float32, {size_of_input(Q) + 1 + size_of_input(Sinks) + size_of_input(Bias)});
  int64_t used = 0;
  // The kernel has one operand for all of these.
  const auto append = [&](size_t i, DType dtype) {
    if (node.input(i) == no_value) return 0;
    plan.copy(plan.view(node.inputs[i]), View::dense(all.start.plus_floats(used), dtype, plan.shape(node.inputs[i])));
    return narrow(std::exchange(used, used + size_of_input(i)));
  };
  append(Q, DType::Float32);
  const View keys = plan.fitted(plan.view(node.inputs[Keys]), Fit::Dense);
  const View values = plan.fitted(plan.view(node.inputs[Values]), Fit::Dense);
  const View y = plan.result(node.outputs[0], Fit::Inner);
  const Shape bias = node.input(Bias) == no_value ? Shape{1, 0} : plan.shape(node.inputs[Bias]);
  const CachedAttentionParameters p{.heads = narrow(y.shape[1]),
                                    .heads_in_group = narrow(y.shape[1] / keys.shape[0]),
                                    .queries = narrow(y.shape[2]),
                                    .depth = narrow(keys.shape[2]),
                                    .width = narrow(op.width),
                                    .capacity = narrow(values.shape[2]),
                                    .causal = op.causal ? 1 : 0,
                                    .window = narrow(std::clamp<int64_t>(op.window, 0, values.shape[2])),
                                    .scale = static_cast<float>(op.scale),
                                    .length_at = append(Length, DType::Int32),
                                    .sinks_at = append(Sinks, DType::Float32),
                                    .bias_at = append(Bias, DType::Float32),
                                    .bias_entries = narrow(bias[1]),
                                    .bias_head = narrow(bias[0] == 1 ? 0 : bias[1]),
                                    .b = layout_of_keys(keys.shape),
                                    .c = layout_of_values(values.shape),
                                    .y_head = narrow(y.strides[1]),
                                    .y_query = narrow(y.strides[2])};
  plan.dispatch({.code = &cached_attention_code}, p,
                {y.rows() * round_up(op.width, GROUP_SIZE), terms_of(p.capacity, p.depth, op) * work_per_access / 4},
                {{A, all, p.a_start}, {B, keys, p.b.start}, {C, values, p.c.start}, {Y, y, p.y_start}});
}

Refusal attention_refusal(const Offer& offer) {
  using enum CachedAttention::Input;
  return offer.sum_refusal(
      terms_of(offer.input(Values).dim(2), offer.input(Keys).dim(2), *offer.node.op.as<CachedAttention>()));
}

}  // namespace

Rows cache_rows() {
  static constexpr Row rows[] = {
      {CacheUpdate::name, lower_update},
      row<CachedAttention, lower_attention>(attention_refusal),
  };
  return rows;
}

}  // namespace plumb::gpu
