#pragma once

#include "compiler/importers/onnx/onnx_node.h"

// What the attention operators share. Heads are laid out as [batch, heads, sequence, size].
namespace plumb::onnx {

/// From [batch, sequence, heads * size].
Expr split_heads(Expr x, int64_t heads);
/// To [batch, sequence, heads * size].
Expr merge_heads(Expr x);
/// Repeats each head of `x` until there are as many as `model` has.
Expr repeat_heads(Expr x, Expr model);
/// Puts earlier steps in front, if there are any.
Expr after_past(Expr past, Expr x);

/// How far each key lies ahead of each query: [queries, keys], or [batch, 1, queries, keys] for an offset per sample.
/// `offset` is the position of the first query among the keys.
Expr key_distance(Expr q, Expr k, Expr offset);
/// 0 where `allowed`, and `penalty` elsewhere.
Expr additive_mask(Expr allowed, DType dtype, double penalty);
Expr additive_mask(Expr allowed, DType dtype);

/// Scaled dot-product attention, with keys and values that may have fewer heads than the queries.
struct Attend {
  Expr q;
  Expr k;
  Expr v;
  Expr mask;         ///< Added to the scores. It may be left out.
  double scale = 0;  ///< 0 for one over the square root of the head size.
  double softcap = 0;

  /// Uses the core operator unless there is a softcap.
  Expr result() const;

  // The steps, for operators that show or change them. They are in float32 or better.
  Expr scores() const;
  Expr capped(Expr scores) const;
  Expr masked(Expr scores) const;
  Expr weighted_values(Expr probabilities) const;
};

/// Rotates pairs among the first elements of each head. `cos` and `sin` are [batch or 1, sequence, pairs].
Expr rotate_heads(Expr x, Expr cos, Expr sin, bool interleaved);

}  // namespace plumb::onnx
