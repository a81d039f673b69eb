#include "compiler/importers/onnx/operators/heads.h"

#include <cmath>
#include <limits>

#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"

namespace plumb::onnx {
namespace {

/// The queries, and the factor that their scores still need.
std::pair<Expr, double> queries_and_scale(Expr q, double scale) {
  if (scale != 0) return {q, scale};
  if (q.dim(-1) > 0) return {q, 1 / std::sqrt(static_cast<double>(q.dim(-1)))};
  return {q / q.extent(-1).cast(q.dtype()).unary(UnaryKind::Sqrt), 1};
}

}  // namespace

Expr split_heads(Expr x, int64_t heads) {
  // Extents that are kept by a 0 stay known to the shape rules beside those that are free.
  const int64_t width = x.dim(2);
  require(width < 0 || width % heads == 0, "{} does not split into {} heads", x.type(), heads);
  const Expr split =
      width > 0 ? x.reshape({0, 0, heads, width / heads}) : x.view({x.shape(0, 2), heads, x.extent(2) / heads});
  return split.transpose({0, 2, 1, 3});
}

Expr merge_heads(Expr x) {
  const Expr steps = x.transpose({0, 2, 1, 3});
  if (x.dim(1) > 0 && x.dim(3) > 0) return steps.reshape({0, 0, checked_mul(x.dim(1), x.dim(3))});
  return steps.view({steps.shape(0, 2), product(steps.shape(2))});
}

Expr repeat_heads(Expr x, Expr model) {
  if (x.dim(1) >= 0 && x.dim(1) == model.dim(1)) return x;
  const Expr repeats = model.extent(1) / x.extent(1);
  return x.gather(1, model.extent(1).iota() / repeats);
}

Expr after_past(Expr past, Expr x) { return past ? concat({past, x}, 2) : x; }

Expr key_distance(Expr q, Expr k, Expr offset) {
  const Expr distance = k.extent(2).iota() - q.extent(2).iota().unsqueeze({1});
  if (!offset) return distance;
  return distance - (offset.known_size() == 1 ? offset.as_scalar() : offset.reshape({-1, 1, 1, 1}));
}

Expr additive_mask(Expr allowed, DType dtype, double penalty) {
  const Expr zero = allowed.number(0).cast(dtype);
  return where(allowed, zero, zero.number(penalty));
}

Expr additive_mask(Expr allowed, DType dtype) {
  return additive_mask(allowed, dtype, -std::numeric_limits<double>::infinity());
}

Expr Attend::result() const {
  if (softcap > 0) return weighted_values(masked(capped(scores())).apply(Softmax{}));
  const auto [queries, factor] = queries_and_scale(q, scale);
  return queries.apply(Attention{factor}, {repeat_heads(k, q), repeat_heads(v, q).cast(q.dtype()), mask});
}

Expr Attend::scores() const {
  const auto [queries, factor] = queries_and_scale(q.widened(), scale);
  return scaled(matmul(queries, repeat_heads(k, q).widened().transpose({0, 1, 3, 2})), factor);
}

Expr Attend::capped(Expr scores) const {
  return softcap > 0 ? (scores / softcap).unary(UnaryKind::Tanh) * softcap : scores;
}

Expr Attend::masked(Expr scores) const { return mask ? scores + mask.widened() : scores; }

Expr Attend::weighted_values(Expr probabilities) const {
  return matmul(probabilities, repeat_heads(v, q).cast(probabilities.dtype())).cast(q.dtype());
}

Expr rotate_heads(Expr x, Expr cos, Expr sin, bool interleaved) {
  const Expr pairs = cos.extent(-1);
  const Expr end = pairs * 2;
  const Expr c = cos.unsqueeze({1}).widened();
  const Expr s = sin.unsqueeze({1}).widened();
  const Expr first = (interleaved ? x.slice(3, 0, end, 2) : x.slice(3, 0, pairs)).widened();
  const Expr second = (interleaved ? x.slice(3, 1, end, 2) : x.slice(3, pairs, end)).widened();
  const Exprs turned{first * c - second * s, first * s + second * c};
  const Expr rotated = (interleaved ? stack(turned, 4).view({x.shape(0, 3), end}) : concat(turned, 3)).cast(x.dtype());
  return end.known_ints() == Ints{x.dim(3)} ? rotated : concat({rotated, x.slice(3, end, INT64_MAX)}, 3);
}

}  // namespace plumb::onnx
