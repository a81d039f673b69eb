#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/heads.h"
#include "compiler/importers/onnx/operators/quantization.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"

// The attention operators that ONNX Runtime's optimisers write.
namespace plumb::onnx {
namespace {

void refuse_if_set(OnnxNode& node, std::initializer_list<std::string_view> flags) {
  for (const std::string_view flag : flags) {
    if (node.integer(flag, 0) > 0) fail(ErrorCode::Unsupported, "attribute '{}' is not supported unless it is 0", flag);
  }
}

/// Which keys are no padding, from lengths, from ends and then starts, or from flags for each key or each pair.
Expr unpadded_keys(OnnxNode& node, Expr mask, Expr k) {
  const int rank = node.known_rank(mask);
  if (rank == 2) return mask.unsqueeze({1, 2}) > 0;
  if (rank == 3) return mask.unsqueeze({1}) > 0;
  if (rank != 1) fail(ErrorCode::Unsupported, "a mask of rank {} is not supported", rank);
  const Expr batch = k.extent(0);
  const Expr positions = k.extent(2).iota().cast(mask.dtype());
  // Only a list of twice the batch size has starts.
  const Expr has_starts = equal(mask.extent(0), batch * 2).cast(mask.dtype());
  const Expr starts = mask.slice(0, 0 - batch, INT64_MAX) * has_starts;
  return (positions < mask.slice(0, 0, batch).unsqueeze({1, 2, 3})) & (positions >= starts.unsqueeze({1, 2, 3}));
}

/// The keys and values in `attend` include the past, which has the length `past_steps`.
Expr attend_with_masks(OnnxNode& node, Attend attend, Expr padding, Expr bias, Expr past_steps) {
  const DType dtype = attend.q.dtype();
  const double penalty = node.real("mask_filter_value", -10000);
  attend.scale = node.real("scale", 0);
  attend.mask = padding ? plus(additive_mask(unpadded_keys(node, padding, attend.k), dtype, penalty), bias) : bias;
  if (node.flag("unidirectional")) {
    const Expr visible = (key_distance(attend.q, attend.k, past_steps) <= 0) | equal(attend.q.extent(2), 1);
    attend.mask = plus(additive_mask(visible, dtype), attend.mask);
  }
  return merge_heads(attend.result());
}

/// `qkv` holds the three projections, and `past` the earlier keys and values stacked.
Results self_attention(OnnxNode& node, const Exprs& qkv, Expr padding, Expr past, Expr bias) {
  refuse_if_set(node, {"do_rotary", "past_present_share_buffer"});
  node.ignore("rotary_embedding_dim");
  const int64_t heads = node.positive("num_heads");
  const Attend attend{split_heads(qkv[0], heads), after_past(past ? past.at(0, 0) : past, split_heads(qkv[1], heads)),
                      after_past(past ? past.at(0, 1) : past, split_heads(qkv[2], heads))};
  const Expr y = attend_with_masks(node, attend, padding, bias, past ? past.extent(3) : past);
  return {y, node.wants(1) ? stack({attend.k, attend.v}, 0) : Expr()};
}

Results attention(OnnxNode& node) {
  const Ints widths = node.integers("qkv_hidden_sizes");
  const Expr projected = matmul(node.input(0), node.weight(1), node.weight(2));
  const Exprs qkv = projected.apply_all(Split{-1, 3}, {widths.empty() ? Expr() : node.ints(widths)});
  return self_attention(node, qkv, node.optional(3), node.optional(4), node.optional(5));
}

Results quantized_attention(OnnxNode& node) {
  const Quantized x{node.input(0), node.weight(3), node.weight(6)};
  const Expr projected = scaled_matmul(x, {node.weight(1), node.weight(4), node.weight(7)}) + node.weight(2);
  return self_attention(node, projected.split(-1, 3), node.optional(5), node.optional(8), {});
}

/// Queries, keys and values with their biases, from any of the layouts that the operator takes.
Exprs read_projections(OnnxNode& node) {
  const int64_t heads = node.positive("num_heads");
  const auto unpacked = [](Expr packed, int64_t part) { return packed.at(3, part).transpose({0, 2, 1, 3}); };
  const bool ready_keys = node.has(2) && node.input(1).rank() == 4;
  Exprs qkv(3);
  for (int64_t i = 0; i < 3; ++i) {
    if (!node.has(1)) {
      qkv[i] = unpacked(node.input(0), i);
    } else if (i > 0 && !node.has(2)) {
      qkv[i] = unpacked(node.input(1), i - 1);
    } else {
      qkv[i] = i > 0 && ready_keys ? node.input(i) : split_heads(node.input(i), heads);
    }
  }
  if (!node.has(3)) return qkv;
  // Keys and values that are already split into heads come from a cache, and have their biases.
  const Expr width = qkv[0].extent(3) * heads;
  for (int64_t i = 0; i < (ready_keys ? 1 : 3); ++i) {
    const Extent end = i < 2 ? Extent(width * (i + 1)) : Extent(INT64_MAX);
    qkv[i] = qkv[i] + node.weight(3).slice(0, width * i, end).reshape({heads, 1, -1});
  }
  return qkv;
}

Results multi_head_attention(OnnxNode& node) {
  const Exprs qkv = read_projections(node);
  const Expr past = node.optional(6);
  const Attend attend{qkv[0], after_past(past, qkv[1]), after_past(node.optional(7), qkv[2])};
  const Expr y = attend_with_masks(node, attend, node.optional(4), node.optional(5), past ? past.extent(2) : past);
  return {y, attend.k, attend.v};
}

Results rotary_embedding(OnnxNode& node) {
  refuse_if_set(node, {"is_packed_batching"});
  if (node.real("scale", 1) != 1) fail(ErrorCode::Unsupported, "attribute 'scale' is not supported unless it is 1");
  const Expr x = node.input(0);
  const bool packed = node.known_rank(x) == 3;
  Expr cos = node.input(2);
  Expr sin = node.input(3);
  if (const int64_t size = node.integer("rotary_embedding_dim", 0); size > 0) {
    cos = cos.slice(1, 0, size / 2);
    sin = sin.slice(1, 0, size / 2);
  }
  Expr heads = x;
  if (const int64_t count = node.integer("num_heads", 0); packed) {
    const Expr size = cos.extent(1) * 2;
    heads =
        count > 0 ? split_heads(x, count) : x.view({x.shape(0, 2), x.extent(2) / size, size}).transpose({0, 2, 1, 3});
  }
  // One position is that of the first step.
  Expr positions = node.input(1);
  if (node.known_rank(positions) < 2) positions = heads.extent(2).iota().unsqueeze({0}) + positions;
  const Expr y = rotate_heads(heads, cos.gather(0, positions), sin.gather(0, positions), node.flag("interleaved"));
  return packed ? merge_heads(y) : y;
}

Exprs read_grouped_projections(OnnxNode& node) {
  const int64_t heads = node.positive("num_heads");
  const int64_t groups = node.positive("kv_num_heads");
  if (node.has(1))
    return {split_heads(node.input(0), heads), split_heads(node.input(1), groups), split_heads(node.input(2), groups)};
  return split_heads(node.input(0), heads + 2 * groups).apply_all(Split{1, 3}, {node.ints({heads, groups, groups})});
}

/// Writes new steps at `positions` [batch, steps] of a cache that grows to at least `length`.
Expr updated_cache(Expr past, Expr steps, Expr positions, Expr length) {
  if (!past) past = steps.slice(2, 0, 0);
  const Expr room = past.pad(2, 0, maximum(length - past.extent(2), 0));
  return room.apply(ScatterElements{2}, {positions.unsqueeze({1, 3}).expand({steps.shape()}), steps});
}

/// A sink is one more key, whose value is zero and whose score is the head's own number.
void add_sinks(Attend& attend, Expr sinks) {
  const Expr rows = attend.q.shape(0, 3);
  attend.mask = concat({attend.mask.expand({rows, 1}), sinks.reshape({-1, 1, 1}).expand({rows, 1})}, 3);
  attend.k = attend.k.pad(2, 0, 1);
  attend.v = attend.v.pad(2, 0, 1);
}

Results group_query_attention(OnnxNode& node) {
  refuse_if_set(node, {"qk_output", "sliding_window_cache"});
  Exprs qkv = read_grouped_projections(node);
  const Expr steps = qkv[0].extent(2);
  const Expr lengths = node.input(5).as_vector().cast(DType::Int64) + 1;
  const Expr longest = node.shape_input(6).as_vector().cast(DType::Int64);
  // A first prompt is padded on the right, and starts at 0 whatever its length.
  const Expr offsets = where(equal(steps, longest), lengths.number(0), lengths - steps);
  const Expr positions = offsets.unsqueeze({1}) + steps.iota();

  const bool interleaved = node.flag("rotary_interleaved");
  const Exprs angles{node.optional(7), node.optional(8)};
  const Expr rows = node.has(9) ? node.input(9) : positions;
  for (size_t i = 0; i < 2 && node.flag("do_rotary"); ++i) {
    qkv[i] = rotate_heads(qkv[i], angles[0].gather(0, rows), angles[1].gather(0, rows), interleaved);
  }
  Attend attend{qkv[0], updated_cache(node.optional(3), qkv[1], positions, longest),
                updated_cache(node.optional(4), qkv[2], positions, longest)};
  const Expr distance = key_distance(attend.q, attend.k, offsets);
  Expr visible = attend.k.extent(2).iota() < lengths.unsqueeze({1, 2, 3});
  if (node.flag("causal", true)) visible = visible & (distance <= 0);
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0) {
    // A query in the padding keeps its own key, so that its softmax has something to weigh.
    visible = (visible & (distance > -window)) | equal(distance, 0);
  }
  attend.mask = additive_mask(visible, attend.q.dtype());
  if (const Expr bias = node.optional(10))
    attend.mask = attend.mask + bias.pad(3, 0, attend.k.extent(2) - bias.extent(3));
  attend.scale = node.real("scale", 0);
  attend.softcap = node.real("softcap", 0);
  const Exprs present{attend.k, attend.v};
  const bool is_smooth = node.integer("smooth_softmax", 0) > 0;
  if (node.has(11) || is_smooth) add_sinks(attend, node.has(11) ? node.weight(11) : attend.q.number(0));
  return {merge_heads(attend.result()), present[0], present[1]};
}

constexpr SourceOperator operators[] = {
    {"com.microsoft.Attention", 1, attention},
    {"com.microsoft.GroupQueryAttention", 1, group_query_attention},
    {"com.microsoft.MultiHeadAttention", 1, multi_head_attention},
    {"com.microsoft.QAttention", 1, quantized_attention},
    {"com.microsoft.RotaryEmbedding", 1, rotary_embedding},
};

}  // namespace

Family fused_attention_operators() { return operators; }

}  // namespace plumb::onnx
