#include <algorithm>
#include <cmath>

#include "compiler/importers/torch/operator_table.h"
#include "compiler/importers/torch/repeat.h"
#include "runtime/ops/indexing.h"

// Linear systems, for batches of matrices. `info` is LAPACK's: 0, or the step, counted from 1, that failed.
namespace plumb::torch {
namespace {

Expr row_numbers(Expr matrices) { return matrices.extent(-2).iota().unsqueeze({1}); }
Expr column_numbers(Expr matrices) { return matrices.extent(-1).iota(); }
Expr identity_like(Expr a) { return equal(row_numbers(a), column_numbers(a)).cast(a.dtype()); }
Expr row(Expr matrices, Expr k) { return matrices.gather(-2, k.as_vector()); }
Expr column(Expr matrices, Expr k) { return matrices.gather(-1, k.as_vector()); }

Expr transposed(Expr matrices) {
  Ints order = identity_permutation(matrices.rank());
  require(order.size() >= 2, "it needs matrices, but has {}", matrices.type());
  std::iter_swap(order.rbegin(), order.rbegin() + 1);
  return matrices.transpose(order);
}

/// One number for each matrix, as [..., 1, 1].
Expr for_each_matrix(Expr matrices, Expr value) { return value.expand({matrices.shape(0, -2), 1, 1}); }
Expr no_failures(Expr matrices) { return for_each_matrix(matrices, matrices.number(0).cast(DType::Int32)); }
Expr with_failure(Expr info, Expr fails, Expr step) {
  return where(fails & equal(info, 0), (step + 1).cast(DType::Int32), info);
}

struct Solution {
  Expr x;
  Expr info;
  Expr sign;  ///< Of the determinant.
  Expr log_size;
};

/// Gauss-Jordan elimination with partial pivoting.
Solution eliminate(Expr a, Expr b) {
  const Expr batch = (for_each_matrix(a, a.number(0)) + for_each_matrix(b, a.number(0))).shape(0, -2);
  const Expr system = concat({a.expand({batch, 1, 1}), b.expand({batch, 1, 1})}, -1);
  const Exprs start = {system, no_failures(system), for_each_matrix(system, a.number(1)),
                       for_each_matrix(system, a.number(0))};
  const Exprs end = repeat(a.extent(-1), start, [](Expr k, const Exprs& state) {
    const Expr rows = row_numbers(state[0]);
    const Expr sizes = where(rows >= k, column(state[0], k).unary(UnaryKind::Abs), state[0].number(-1));
    const Expr best = sizes.apply(ArgReduce{-2});
    const Expr order = where(equal(rows, k), best, where(equal(rows, best), k, rows));
    const Expr m = state[0].apply(GatherElements{-2}, {order.expand({state[0].shape()})});
    const Expr pivot = column(row(m, k), k);
    const Expr is_singular = equal(pivot, 0);
    const Expr unit_row = row(m, k) / where(is_singular, m.number(1), pivot);
    const Expr flip = where(equal(best, k), m.number(1), m.number(-1));
    return Exprs{where(equal(rows, k), unit_row, m - column(m, k) * unit_row), with_failure(state[1], is_singular, k),
                 state[2] * flip * pivot.unary(UnaryKind::Sign),
                 state[3] + pivot.unary(UnaryKind::Abs).unary(UnaryKind::Log)};
  });
  const Expr x = where(equal(end[1], 0), end[0].slice(-1, a.extent(-1), INT64_MAX), a.number(NAN));
  return {x, end[1].squeeze({-2, -1}), end[2].squeeze({-2, -1}), end[3].squeeze({-2, -1})};
}

void assert_success(Call& call, Expr info) {
  call.scope().add_assertion(call.node(), equal(info.as_vector().reduce(ReduceKind::Sum, {0}), 0),
                             "a matrix must be invertible, or for Cholesky positive definite");
}

/// The operators whose names end in "_ex" give `info`, and the others fail by it.
Expr checked(Call& call, Expr info) {
  const bool gives_info = call.node().target.find("_ex.") != std::string::npos;
  if (call.flag("check_errors", !gives_info)) assert_success(call, info);
  return info;
}

Results check_errors(Call& call) {
  for (size_t i = 0; i < call.node().inputs.size(); ++i) call.positional(i);
  assert_success(call, call.self());
  return {};
}

Results inverse(Call& call) {
  const Solution solution = eliminate(call.self(), identity_like(call.self()));
  return Exprs{solution.x, checked(call, solution.info)};
}

Solution determinant_of(Call& call) { return eliminate(call.self(), call.self().slice(-1, 0, 1)); }

Solution solve_from_side(Call& call, Expr a, Expr b) {
  if (call.flag("left", true)) return eliminate(a, b);
  Solution solution = eliminate(transposed(a), transposed(b));
  solution.x = transposed(solution.x);
  return solution;
}

Results solve(Call& call) {
  const Expr b = call.operand("B");
  const Ints& matrices = call.self_meta().example_sizes;
  const Ints& sides = call.scope().meta(call.get("B").text).example_sizes;
  const bool has_vectors =
      sides.size() == 1 || (!matrices.empty() && sides == Ints(matrices.begin(), matrices.end() - 1));
  const Solution solution = solve_from_side(call, call.self(), has_vectors ? b.unsqueeze({-1}) : b);
  Exprs results(std::max<size_t>(call.node().outputs.size(), 1));
  results[0] = has_vectors ? solution.x.squeeze({-1}) : solution.x;
  // `info` has the batch of the matrices, which may be smaller than that of the right sides.
  const Expr info = checked(call, determinant_of(call).info);
  if (results.size() > 1) results.back() = info;
  return results;
}

Results solve_triangular(Call& call) {
  Expr a = call.self();
  const Expr offsets = column_numbers(a) - row_numbers(a);
  a = where(call.flag("upper") ? offsets >= 0 : offsets <= 0, a, a.number(0));
  if (call.flag("unitriangular")) a = where(equal(offsets, 0), a.number(1), a);
  return solve_from_side(call, a, call.operand("B")).x;
}

Results sign_and_log_determinant(Call& call) {
  const Solution solution = determinant_of(call);
  return Exprs{solution.sign, solution.log_size};
}

Results log_determinant(Call& call) {
  const Solution solution = determinant_of(call);
  return where(solution.sign < 0, solution.sign.number(NAN), solution.log_size);
}

/// Each step finishes a column, and takes its outer product from the columns after it.
Results cholesky(Call& call) {
  const bool upper = call.flag("upper");
  const Expr a = upper ? transposed(call.self()) : call.self();
  const Exprs end = repeat(a.extent(-1), {a, no_failures(a)}, [](Expr k, const Exprs& state) {
    const Expr m = state[0];
    const Expr pivot = column(row(m, k), k);
    const Expr done = where(row_numbers(m) >= k, column(m, k) / pivot.unary(UnaryKind::Sqrt), m.number(0));
    return Exprs{where(equal(column_numbers(m), k), done, m - done * transposed(done)),
                 with_failure(state[1], (pivot > 0).unary(UnaryKind::Not), k)};
  });
  return Exprs{upper ? transposed(end[0]) : end[0], checked(call, end[1].squeeze({-2, -1}))};
}

constexpr SourceOperator operators[] = {
    {"aten._linalg_check_errors", check_errors},
    {"aten._linalg_slogdet", sign_and_log_determinant},
    {"aten._linalg_solve_ex", solve},
    {"aten.inverse", inverse},
    {"aten.linalg_cholesky", cholesky},
    {"aten.linalg_cholesky_ex", cholesky},
    {"aten.linalg_inv", inverse},
    {"aten.linalg_inv_ex", inverse},
    {"aten.linalg_slogdet", sign_and_log_determinant},
    {"aten.linalg_solve", solve},
    {"aten.linalg_solve_ex", solve},
    {"aten.linalg_solve_triangular", solve_triangular},
    {"aten.logdet", log_determinant},
    {"aten.slogdet", sign_and_log_determinant},
};

}  // namespace

Family solve_operators() { return operators; }

}  // namespace plumb::torch
