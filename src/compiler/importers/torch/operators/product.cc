#include <algorithm>
#include <cmath>

#include "compiler/importers/einsum.h"
#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/matmul.h"

namespace plumb::torch {
namespace {

/// A vector of one entry for each column joins the product as its bias.
Expr product_plus(Expr a, Expr b, Expr addend) {
  const bool is_bias =
      addend && b.rank() >= 2 && addend.rank() == 1 && addend.dim(0) >= 0 && addend.dim(0) == b.dim(-1);
  return is_bias ? matmul(a, b, addend) : plus(matmul(a, b), addend);
}

Results linear(Call& call) {
  const Expr weight = call.operand("weight");
  return product_plus(input_of(call), weight.rank() == 2 ? weight.transpose({1, 0}) : weight, call.optional("bias"));
}

Results product_of_two(Call& call) {
  const Expr a = input_of(call);
  return matmul(a, call.scope().value(call.positional(1)).cast(call.dtype()));
}

Results outer(Call& call) { return input_of(call).unsqueeze({1}) * call.operand("vec2"); }

/// Core ATen flattens the batch axes before each product. If that is how `factor` came about, returns what it was
/// before: with those axes in place, bias, activations and attention fuse as they do in the default graph.
const Argument* before_flattening(Call& call, const Argument& factor, int kept_axes) {
  const FxNode* node = call.scope().producer(factor);
  if (node == nullptr || node->target != "aten.view.default" || node->input("self") == nullptr) return nullptr;
  const std::vector<Size>& before = call.scope().meta(node->input("self")->text).sizes;
  const std::vector<Size>& after = call.scope().meta(factor.text).sizes;
  const bool fits = before.size() > after.size() && std::ssize(after) == kept_axes + 1 &&
                    std::equal(after.begin() + 1, after.end(), before.end() - kept_axes);
  return fits ? node->input("self") : nullptr;
}

Expr matrix_product(Call& call, const Argument& a, const Argument& b, Expr addend) {
  Scope& scope = call.scope();
  const Argument* rows = before_flattening(call, a, 1);
  if (rows == nullptr || (addend && addend.rank() > 1)) return product_plus(scope.value(a), scope.value(b), addend);
  return call.shaped(product_plus(scope.value(*rows), scope.value(b), addend),
                     {scope.value(a).extent(0), scope.value(b).extent(1)});
}

Results mm(Call& call) { return matrix_product(call, call.get("self"), call.get("mat2"), {}); }

Results bmm(Call& call) {
  Scope& scope = call.scope();
  const Argument* a = before_flattening(call, call.get("self"), 2);
  const Argument* b = before_flattening(call, call.get("mat2"), 2);
  if (a == nullptr || b == nullptr) return product_of_two(call);
  const std::vector<Size>& left = scope.meta(a->text).sizes;
  const std::vector<Size>& right = scope.meta(b->text).sizes;
  if (!std::equal(left.begin(), left.end() - 2, right.begin(), right.end() - 2)) return product_of_two(call);
  return call.shaped(matmul(scope.value(*a), scope.value(*b)), {call.self().shape(0, 2), call.value("mat2").extent(2)});
}

Results add_product(Call& call) {
  const double alpha = call.real("alpha", 1);
  const double beta = call.real("beta", 1);
  const Expr first = call.self();
  const Expr addend = beta == 0 ? Expr() : scaled(first, beta);
  const Argument& a = call.positional(1);
  const Argument& b = call.positional(2);
  if (alpha == 1 && call.result().rank() == 2) return matrix_product(call, a, b, addend);
  const Expr left = call.scope().value(a);
  return plus(scaled(matmul(left, call.scope().value(b)), alpha), addend);
}

Results einsum_of(Call& call) {
  call.ignore({"path"});
  return einsum(std::string(call.text("equation")), call.values(call.get("tensors")), &Expr::rank);
}

/// Each head of keys or values serves a group of the query's heads.
Expr for_each_head(Expr shared, Expr query) {
  if (fixed_extent(shared, -3) == fixed_extent(query, -3)) return shared;
  const Expr heads = query.extent(-3);
  return shared.gather(-3, heads.iota() / (heads / shared.extent(-3)));
}

Results attention(Call& call) {
  supported_if(call.real("dropout_p", 0) == 0, "it drops values at random; call model.eval() before the export");
  const Expr q = call.value("query");
  Expr k = call.value("key");
  Expr v = call.value("value");
  if (call.flag("enable_gqa")) {
    k = for_each_head(k, q);
    v = for_each_head(v, q);
  }
  const Attention op{call.has("scale") ? call.real("scale") : 1 / std::sqrt(fixed_extent(q, -1))};
  const auto penalty = [&](Expr allowed) { return where(allowed, q.number(0), q.number(-HUGE_VAL)); };
  if (call.flag("is_causal"))
    return q.apply(op, {k, v, penalty(k.extent(-2).iota() <= q.extent(-2).iota().unsqueeze({1}))});
  if (!call.has("attn_mask")) return q.apply(op, {k, v});
  const Expr given = call.value("attn_mask");
  const Expr mask = given.dtype() == DType::Bool ? penalty(given) : given.cast(q.dtype());
  const Expr result = q.apply(op, {k, v, mask});
  // A query that may see no key gives zeros.
  const Expr is_blind = equal(mask.reduce(ReduceKind::Max, {-1}), -HUGE_VAL);
  if (is_blind.cast(DType::Int32).apply(Reduce{ReduceKind::Sum}).known_scalar() == 0) return result;
  return where(is_blind, q.number(0), result);
}

constexpr SourceOperator operators[] = {
    {"aten.addmm", add_product},
    {"aten.addmv", add_product},
    {"aten.baddbmm", add_product},
    {"aten.bmm", bmm},
    {"aten.dot", product_of_two},
    {"aten.einsum", einsum_of},
    {"aten.linalg_matmul", product_of_two},
    {"aten.linear", linear},
    {"aten.matmul", product_of_two},
    {"aten.mm", mm},
    {"aten.mv", product_of_two},
    {"aten.outer", outer},
    {"aten.scaled_dot_product_attention", attention},
};

}  // namespace

Family product_operators() { return operators; }

}  // namespace plumb::torch
