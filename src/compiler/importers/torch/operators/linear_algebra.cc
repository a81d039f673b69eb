#include <algorithm>
#include <cmath>

#include "compiler/importers/torch/operator_table.h"
#include "compiler/importers/torch/operators/indexing.h"
#include "runtime/ops/numeric.h"

namespace plumb::torch {
namespace {

/// Along the last axis.
Expr p_norm(Expr x, double p, bool keep_dims) {
  if (p == 2) return x.reduce(ReduceKind::L2, {-1}, keep_dims);
  if (p == 0) return x.cast(DType::Bool).cast(x.dtype()).reduce(ReduceKind::Sum, {-1}, keep_dims);
  const Expr sizes = x.unary(UnaryKind::Abs);
  if (std::isinf(p)) return sizes.reduce(p > 0 ? ReduceKind::Max : ReduceKind::Min, {-1}, keep_dims);
  return power(power(sizes, p).reduce(ReduceKind::Sum, {-1}, keep_dims), 1 / p);
}

Results cdist(Call& call) {
  call.ignore({"compute_mode"});
  return p_norm(call.operand("x1").unsqueeze({-2}) - call.operand("x2").unsqueeze({-3}), call.real("p", 2), false);
}

Results pairwise_distance(Call& call) {
  return p_norm(call.operand("x1") - call.operand("x2") + call.real("eps", 1e-6), call.real("p", 2),
                call.flag("keepdim"));
}

Results bilinear(Call& call) {
  const Expr a = call.operand("input1");
  const Expr weight = call.operand("weight");
  const Expr rows = matmul(a, weight.transpose({1, 0, 2}).view({weight.extent(1), -1}));
  const Expr terms =
      rows.view({a.shape(0, -1), weight.extent(0), weight.extent(2)}) * call.operand("input2").unsqueeze({-2});
  return plus(terms.reduce(ReduceKind::Sum, {-1}, false), call.optional("bias"));
}

/// Core ATen's form of `bilinear`.
Results trilinear(Call& call) {
  call.ignore({"unroll_dim"});
  const auto factor = [&](int i) {
    return call.operand(format("i{}", i)).unsqueeze(call.integers(format("expand{}", i)));
  };
  return (factor(1) * factor(2) * factor(3)).reduce(ReduceKind::Sum, call.integers("sumdim"), false);
}

/// The axes of `x` that are not `listed`.
Ints other_axes(Expr x, const Ints& listed) {
  Ints others = identity_permutation(x.rank());
  for (const int64_t axis : listed) std::erase(others, normalize_axis(axis, x.rank()));
  return others;
}

Expr with_axes_last(Expr x, const Ints& listed) {
  Ints order = other_axes(x, listed);
  for (const int64_t axis : listed) order.push_back(normalize_axis(axis, x.rank()));
  return x.transpose(order);
}

Results tensordot(Call& call) {
  const Ints summed = call.integers("dims_self");
  const Expr a = with_axes_last(input_of(call), summed);
  const Expr b = with_axes_last(call.operand("other"), call.integers("dims_other"));
  const auto kept = [&](Expr x) { return x.shape(0, x.rank() - std::ssize(summed)); };
  const auto as_matrix = [&](Expr x) { return x.view({product(kept(x)), -1}); };
  return matmul(as_matrix(a), as_matrix(b).transpose({1, 0})).view({kept(a), kept(b)});
}

Results cross(Call& call) {
  const Expr a = input_of(call);
  int64_t axis = call.integer("dim", -1);
  // Without an axis, the older operator takes the first of three elements.
  if (!call.has("dim") && call.node().target.starts_with("aten.cross")) {
    for (axis = 0; fixed_extent(a, axis) != 3;) ++axis;
  }
  const auto turned = [&](Expr x, int64_t by) { return x.gather(axis, x.ints({by, (by + 1) % 3, (by + 2) % 3})); };
  const Expr b = call.operand("other");
  return turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1);
}

/// Square matrices with the last axis of `x` on a diagonal.
Expr on_diagonal(Expr x, int64_t offset) {
  const int64_t below = std::max<int64_t>(checked_mul(offset, -1), 0);
  const Expr columns = x.pad(-1, checked_add(offset, below), below);
  const Expr positions = columns.extent(-1).iota();
  return where(equal(positions.unsqueeze({1}) + offset, positions), columns.unsqueeze({-2}), x.number(0));
}

Results diag_embed(Call& call) {
  const Expr matrices = on_diagonal(call.self(), call.integer("offset", 0));
  Ints places = {normalize_axis(call.integer("dim1", -2), matrices.rank()),
                 normalize_axis(call.integer("dim2", -1), matrices.rank())};
  const Ints others = other_axes(matrices, places);
  places.insert(places.begin(), others.begin(), others.end());
  require(std::ssize(places) == matrices.rank(), "its two axes must differ");
  return matrices.transpose(inverse_permutation(places));
}

Results diag(Call& call) {
  const int64_t offset = call.integer("diagonal", 0);
  return call.self().rank() == 1 ? on_diagonal(call.self(), offset) : diagonal_of(call.self(), 0, 1, offset);
}

Results trace(Call& call) { return diagonal_of(input_of(call), 0, 1, 0).reduce(ReduceKind::Sum, {0}, false); }
Results determinant(Call& call) { return call.self().apply(Determinant{}); }

constexpr SourceOperator operators[] = {
    {"aten._cdist_forward", cdist},
    {"aten._linalg_det", determinant},
    {"aten._trilinear", trilinear},
    {"aten.bilinear", bilinear},
    {"aten.cdist", cdist},
    {"aten.cross", cross},
    {"aten.det", determinant},
    {"aten.diag", diag},
    {"aten.diag_embed", diag_embed},
    {"aten.linalg_cross", cross},
    {"aten.linalg_det", determinant},
    {"aten.pairwise_distance", pairwise_distance},
    {"aten.tensordot", tensordot},
    {"aten.trace", trace},
};

}  // namespace

Family linear_algebra_operators() { return operators; }

}  // namespace plumb::torch
