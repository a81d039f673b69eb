#include <limits>

#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/heads.h"
#include "compiler/importers/onnx/scope.h"
#include "runtime/ops/normalize.h"

namespace plumb::onnx {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

enum AttentionInput { Q, K, V, Mask, PastKey, PastValue, ValidKeys };

Expr both(Expr a, Expr b) { return a ? a & b : b; }

/// Which keys a query may see by their positions alone. Left out if all.
Expr visible_keys(OnnxNode& node, Expr q, Expr k) {
  const int64_t left = node.integer("left_window_size", -1);
  int64_t right = node.integer("right_window_size", -1);
  if (node.flag("is_causal")) right = 0;
  const Expr valid = node.optional(ValidKeys);
  Expr visible = valid ? k.extent(2).iota() < valid.reshape({-1, 1, 1, 1}) : Expr();
  if (left < 0 && right < 0) return visible;

  const Expr offset = node.has(PastKey) ? node.input(PastKey).extent(2) : valid ? valid - q.extent(2) : Expr();
  const Expr distance = key_distance(q, k, offset);
  if (right >= 0) visible = both(visible, distance <= right);
  return left >= 0 ? both(visible, distance >= -left) : visible;
}

Expr attention_mask(OnnxNode& node, Expr q, Expr k) {
  Expr mask = node.optional(Mask);
  if (mask) {
    mask = mask.dtype() == DType::Bool ? additive_mask(mask, q.dtype()) : mask.cast(q.dtype());
    if (node.opset() >= 24 && mask.rank() != 0) mask = mask.pad(-1, 0, k.extent(2) - mask.extent(-1), minus_infinity);
  }
  const Expr visible = visible_keys(node, q, k);
  return visible ? plus(additive_mask(visible, q.dtype()), mask) : mask;
}

/// A query that may see no key gives zeros, where a softmax gives NaN.
Expr zero_unattended(Expr x, Expr mask) {
  if (!mask) return x;
  const Expr unattended = equal(mask.rank() == 0 ? mask : mask.reduce(ReduceKind::Max, {-1}), minus_infinity);
  if (unattended.is_constant() && unattended.apply(Reduce{ReduceKind::Max}).known_scalar() == 0) return x;
  return where(unattended, x.number(0), x);
}

Results attention(OnnxNode& node) {
  node.ignore("softmax_precision");  // The softmax is always taken in float32 or better.
  const int rank = node.input(Q).rank();
  const bool packed = rank >= 0 ? rank == 3 : node.has_attribute("q_num_heads");
  const auto heads = [&](size_t input, std::string_view count) {
    if (packed) return split_heads(node.input(input), node.positive(count));
    node.ignore(count);
    return node.input(input);
  };
  Attend attend{heads(Q, "q_num_heads"), after_past(node.optional(PastKey), heads(K, "kv_num_heads")),
                after_past(node.optional(PastValue), heads(V, "kv_num_heads"))};
  attend.mask = attention_mask(node, attend.q, attend.k);
  attend.scale = node.real("scale", 0);
  attend.softcap = node.real("softcap", 0);
  const bool may_hide_all = node.has(Mask) || node.has(ValidKeys) || node.integer("left_window_size", -1) >= 0;
  const Expr hiding = may_hide_all ? attend.mask : Expr();
  const Expr y = zero_unattended(attend.result(), hiding);

  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(0 <= stage && stage <= 3, "qk_matmul_output_mode must be 0 to 3, but is {}", stage);
  Expr shown;
  if (node.wants(3)) {
    shown = attend.scores();
    if (stage >= 1) shown = attend.capped(shown);
    if (stage >= 2) shown = attend.masked(shown);
    if (stage >= 3) shown = zero_unattended(shown.apply(Softmax{}), hiding);
    shown = shown.cast(y.dtype());
  }
  return {packed ? merge_heads(y) : y, attend.k, attend.v, shown};
}

Results flex_attention(OnnxNode& node) {
  const Attend attend{node.input(Q), node.input(K), node.input(V), {}, node.real("scale", 0)};
  const auto modified = [&](std::string_view name, Expr x) {
    if (!node.has_attribute(name)) return x;
    const Bindings outputs = node.scope().lower_nested(node.graph(name), {Binding(x)}, nullptr);
    require(outputs.size() == 1, "{} must give one output", name);
    return as_tensor(outputs[0]);
  };
  const Expr scores = attend.scores();
  const Expr logits = modified("score_mod", scores.cast(node.dtype("softmax_precision", scores.dtype())));
  return attend.weighted_values(modified("prob_mod", logits.apply(Softmax{})));
}

Results rotary_embedding(OnnxNode& node) {
  const Expr x = node.input(0);
  const bool packed = x.rank() >= 0 ? x.rank() == 3 : node.integer("num_heads", 0) > 0;
  node.ignore("num_heads");
  const Expr heads = packed ? split_heads(x, node.positive("num_heads")) : x;
  const int64_t size = node.integer("rotary_embedding_dim", 0);
  const auto angles = [&](size_t input) {
    const Expr rows = node.has(3) ? node.input(input).gather(0, node.input(3)) : node.input(input);
    return rows.slice(-1, 0, size > 0 ? node.ints({size / 2}) : heads.extent(3) / 2);
  };
  const Expr cos = angles(1);
  const Expr y = rotate_heads(heads, cos, angles(2), node.flag("interleaved"));
  return packed ? merge_heads(y) : y;
}

/// The inputs of LinearAttention in float32, as [batch, heads, steps, size].
struct LinearSteps {
  Expr q;
  Expr k;
  Expr v;
  Expr decay;
  Expr rate;

  /// The new state, and the step's output as [batch, heads, 1, size].
  Exprs advance(Subgraph& body, Expr step, Expr state) const {
    const auto row = [&](Expr all) { return body.capture(all).gather(2, step.as_vector()); };
    const auto column = [&](Expr all) { return row(all).transpose({0, 1, 3, 2}); };
    if (decay) state = state * column(decay).unary(UnaryKind::Exp);
    const Expr update = rate ? (row(v) - matmul(row(k), state)) * row(rate) : row(v);
    state = state + column(k) * update;
    const Expr query = row(q);
    return {state, matmul(query, repeat_heads(state, query))};
  }
};

LinearSteps read_linear_steps(OnnxNode& node) {
  const auto [gated, delta] = node.choice<std::pair<bool, bool>>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"linear", {false, false}}, {"gated", {true, false}}, {"delta", {false, true}}});
  const auto in_float32 = [&](size_t input) { return node.input(input).cast(DType::Float32); };
  const bool more_values = node.integer("v_num_heads", 0) != 0;
  const int64_t value_heads = node.positive(more_values ? "v_num_heads" : "kv_num_heads");
  LinearSteps steps{
      split_heads(in_float32(0), node.positive("q_num_heads")), {}, split_heads(in_float32(2), value_heads)};
  steps.k = repeat_heads(split_heads(in_float32(1), node.positive("kv_num_heads")), steps.v);
  if (more_values) steps.q = repeat_heads(steps.q, steps.v);
  if (gated) steps.decay = split_heads(in_float32(4), value_heads);
  if (delta) steps.rate = in_float32(5).transpose({0, 2, 1}).unsqueeze({3});
  return steps;
}

Results linear_attention(OnnxNode& node) {
  node.ignore("chunk_size");
  const LinearSteps steps = read_linear_steps(node);
  const Expr q = steps.q;
  const Expr state_shape = join(node.builder(), {steps.v.shape(0, 2), q.extent(3), steps.v.extent(3)});
  const Expr initial = node.has(3) ? node.input(3).cast(DType::Float32) : q.number(0).expand({state_shape});
  const Exprs results = build_loop(node.builder(), q.extent(2), {}, {initial}, [&](Subgraph& body, const Exprs& in) {
    const Exprs next = steps.advance(body, in[0], in[2]);
    return node.wants(2) ? Exprs{in[1], next[0], next[1], next[0]} : Exprs{in[1], next[0], next[1]};
  });

  const double scale = node.real("scale", 0);
  Expr y = results[1].view({q.extent(2), q.extent(0), q.extent(1) * steps.v.extent(3)}).transpose({1, 0, 2});
  y = scale != 0 ? y * scale : y / q.extent(3).cast(DType::Float32).unary(UnaryKind::Sqrt);
  const DType state_type = node.input(node.has(3) ? 3 : 0).dtype();
  const Expr states =
      node.wants(2) ? results[2].view({q.extent(2), state_shape}).transpose({1, 0, 2, 3, 4}).cast(state_type) : Expr();
  return {y.cast(node.input(0).dtype()), results[0].cast(state_type), states};
}

constexpr SourceOperator operators[] = {
    {"Attention", 23, attention},
    {"LinearAttention", 27, linear_attention},
    {"RotaryEmbedding", 23, rotary_embedding},
    {"ai.onnx.preview.FlexAttention", 1, flex_attention},
};

}  // namespace

Family attention_operators() { return operators; }

}  // namespace plumb::onnx
