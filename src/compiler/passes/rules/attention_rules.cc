#include <algorithm>
#include <utility>

#include "compiler/passes/rules/match.h"
#include "compiler/passes/rules/rules.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reduce.h"

namespace plumb::passes {
namespace {

/// The factors of q @ k^T, wherever they are applied.
struct Scaling {
  double constant = 1;
  /// Multiplications and divisions by one element that is known only at run time.
  std::vector<std::pair<BinaryKind, ValueId>> computed;
};

bool is_one_element(const Rewriter& graph, ValueId factor, ValueId other) {
  const Type type = graph.type(factor);
  return type.is_static() && element_count(*type.shape) == 1 && type.rank() <= graph.rank(other);
}

/// Moves the factors of `value` into `scaling`, and returns what is left.
ValueId peel_factors(const Rewriter& graph, ValueId value, Scaling& scaling) {
  constexpr size_t most_computed = 4;
  while (true) {
    const Linear term = peel_scale(graph, value);
    scaling.constant *= term.scale;
    const auto node = graph.fusable<Binary>(term.x);
    if (!node || (node->kind != BinaryKind::Mul && node->kind != BinaryKind::Div)) return term.x;
    const bool swapped = node->kind == BinaryKind::Mul && is_one_element(graph, node.input(0), node.input(1));
    const ValueId factor = node.input(swapped ? 0 : 1);
    value = node.input(swapped ? 1 : 0);
    if (!is_one_element(graph, factor, value) || scaling.computed.size() == most_computed) return term.x;
    scaling.computed.emplace_back(node->kind, factor);
  }
}

/// scaling * product + masks...
struct Scores {
  NodeOf<MatMul> product;
  Scaling scaling;
  ValueIds masks;
};

std::optional<Scores> read_scores(const Rewriter& graph, ValueId value, int most_masks) {
  Scores scores;
  scores.product = graph.fusable<MatMul>(peel_factors(graph, value, scores.scaling));
  if (scores.product && scores.product.input(2) == no_value) return scores;
  const auto sum = graph.fusable(value, BinaryKind::Add);
  if (!sum || most_masks == 0) return {};
  for (const int side : {0, 1}) {
    std::optional<Scores> inner = read_scores(graph, sum.input(side), most_masks - 1);
    if (!inner) continue;
    inner->masks.push_back(sum.input(1 - side));
    return inner;
  }
  return {};
}

/// If `value` is where(isnan(p), 0, p), that p. PyTorch guards against rows that are masked whole in this way.
std::optional<ValueId> read_nan_guard(const Rewriter& graph, ValueId value) {
  const auto where = graph.fusable<Where>(value);
  if (!where) return {};
  const auto test = graph.fusable(where.input(0), UnaryKind::IsNan);
  const ValueId guarded = where.input(2);
  if (!test || test.input(0) != guarded || graph.uses(guarded) != 2) return {};
  if (scalar_operand(graph, where.input(1), guarded) != 0) return {};
  return guarded;
}

/// The same guard on the result. A row of probabilities is NaN whole or not at all, and a row of zeros gives the sum
/// of 0 * v, which is NaN just where v makes the result NaN anyway.
ValueId guard_result(Rewriter& graph, ValueId result, ValueId v) {
  const ValueId zeros = graph.add(Reduce{ReduceKind::Sum, true}, {scaled(graph, v, 0), graph.ints({-2})});
  return graph.add(Where{}, {graph.unary(UnaryKind::IsNan, result), zeros, result});
}

/// Whether the mask has a known rank, and is not known to widen the scores.
bool may_fit(const Type& mask, const Type& scores) {
  if (mask.rank() < 0 || mask.rank() > scores.rank()) return false;
  for (int axis = -mask.rank(); axis < 0; ++axis) {
    if (scores.dim(axis) == 1 && mask.dim(axis) != 1 && mask.dim(axis) != unknown_dim) return false;
  }
  return true;
}

/// Whether the mask could widen the scores on any of the axes [begin, end), which count from the last.
bool may_widen(const Type& mask, const Type& scores, int begin, int end) {
  for (int axis = std::max(begin, -mask.rank()); axis < end; ++axis) {
    if (mask.dim(axis) != 1 && scores.dim(axis) <= 1) return true;
  }
  return false;
}

/// Broadcasts the axes of q or k before the last against the axes [begin, end) of the mask.
ValueId expand_rows(Rewriter& graph, ValueId x, ValueId mask, int64_t begin, int64_t end) {
  return graph.add(Expand{}, {x, graph.concat({graph.shape_of(mask, begin, end), graph.ints({1})}, 0)});
}

Ints swapping_last_axes(int rank) {
  Ints permutation = identity_permutation(rank);
  std::swap(permutation[rank - 2], permutation[rank - 1]);
  return permutation;
}

/// k, with its factors moved into `scaling`.
ValueId read_keys(Rewriter& graph, ValueId transposed, Scaling& scaling) {
  transposed = peel_factors(graph, transposed, scaling);
  const int rank = graph.rank(transposed);
  const auto transpose = graph.fusable<Transpose>(transposed);
  if (!transpose || graph.rank(transpose.input(0)) != rank)
    return graph.transpose(transposed, swapping_last_axes(rank));
  return graph.transpose(peel_factors(graph, transpose.input(0), scaling),
                         permute(transpose->resolve(rank), swapping_last_axes(rank)));
}

ValueId add_attention(Rewriter& graph, Scores scores, ValueId v) {
  Scaling& scaling = scores.scaling;
  ValueId q = peel_factors(graph, scores.product.input(0), scaling);
  ValueId k = read_keys(graph, scores.product.input(1), scaling);
  for (const auto& [kind, factor] : scaling.computed) q = graph.binary(kind, q, factor);
  if (!(scaling.constant > 0)) q = scaled(graph, q, std::exchange(scaling.constant, 1));

  ValueId mask = no_value;
  for (const ValueId part : scores.masks) mask = mask == no_value ? part : graph.binary(BinaryKind::Add, mask, part);
  if (mask != no_value) {
    // An Add lets the mask widen the scores and Attention does not. Unless it really does, these Expands do nothing.
    const Type mask_type = graph.type(mask);
    const Type product = graph.type(scores.product.output());
    if (may_widen(mask_type, product, -product.rank(), -1)) q = expand_rows(graph, q, mask, 0, -1);
    if (may_widen(mask_type, product, -1, 0)) k = expand_rows(graph, k, mask, -1, INT64_MAX);
  }
  return graph.add(Attention{scaling.constant}, {q, k, v, mask});
}

/// A matrix or a batch of them. A constant matrix is a layer's weights, which MatMul reads faster.
bool is_activation_matrix(const Rewriter& graph, ValueId value) {
  return graph.rank(value) > (graph.is_constant(value) ? 2 : 1);
}

/// softmax(scale * q @ k^T + mask) @ v.
Replacement fuse_attention(Rewriter& graph, NodeOf<MatMul> node) {
  const ValueId v = node.input(1);
  if (node.input(2) != no_value || !is_activation_matrix(graph, v)) return {};
  const std::optional<ValueId> guarded = read_nan_guard(graph, node.input(0));
  const auto softmax = guarded ? graph.producer<Softmax>(*guarded) : graph.fusable<Softmax>(node.input(0));
  if (!softmax || softmax->log) return {};
  const int rank = graph.rank(softmax.input(0));
  if (rank < 2 || normalize_axis(softmax->axis, rank) != rank - 1) return {};

  const std::optional<Scores> scores = read_scores(graph, softmax.input(0), 2);
  if (!scores || graph.rank(scores->product.input(0)) < 2 || !is_activation_matrix(graph, scores->product.input(1))) {
    return {};
  }
  for (const ValueId mask : scores->masks) {
    if (!may_fit(graph.type(mask), graph.type(scores->product.output()))) return {};
  }
  const ValueId result = add_attention(graph, *scores, v);
  return guarded ? guard_result(graph, result, v) : result;
}

}  // namespace

Rules attention_rules() { return {on<MatMul, fuse_attention>}; }

}  // namespace plumb::passes
