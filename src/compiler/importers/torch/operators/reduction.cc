#include <cmath>

#include "compiler/importers/torch/operator_table.h"
#include "compiler/importers/torch/repeat.h"

namespace plumb::torch {
namespace {

/// Without `dim`, or with an empty one, all the axes. Only `any` and `all` take an empty one at its word.
Ints reduced_axes(Call& call) {
  const Ints axes = call.integers("dim");
  const std::string& target = call.node().target;
  const bool means_none = call.has("dim") && (target == "aten.any.dims" || target == "aten.all.dims");
  return (axes.empty() && !means_none) || call.self().rank() == 0 ? identity_permutation(call.self().rank()) : axes;
}

Expr reduced(Call& call, Expr x, ReduceKind kind) {
  // Truth values are reduced as numbers.
  if (x.dtype() == DType::Bool) x = x.cast(DType::Int32);
  return x.reduce(kind, reduced_axes(call), call.flag("keepdim"));
}

template <ReduceKind kind>
Results reduce(Call& call) {
  return reduced(call, input_of(call), kind);
}

Results any(Call& call) { return reduced(call, call.self().cast(DType::Bool), ReduceKind::Sum) > 0; }

Results all(Call& call) {
  return equal(reduced(call, call.self().cast(DType::Bool).unary(UnaryKind::Not), ReduceKind::Sum), 0);
}

template <bool largest>
Results position(Call& call) {
  const Expr x = call.self().dtype() == DType::Bool ? call.self().cast(DType::Int32) : call.self();
  const bool keeps = call.flag("keepdim");
  if (call.has("dim") && x.rank() > 0) return x.apply(ArgReduce{call.axis("dim"), largest, keeps});
  return x.as_vector().apply(ArgReduce{0, largest, false}).with_trailing_axes(keeps ? x.rank() : 0);
}

template <bool largest>
Results extreme(Call& call) {
  const Expr values = reduced(call, call.self(), largest ? ReduceKind::Max : ReduceKind::Min);
  return Exprs{values, call.wants(1) ? position<largest>(call).values[0] : Expr()};
}

Results aminmax(Call& call) {
  return Exprs{reduced(call, call.self(), ReduceKind::Min), reduced(call, call.self(), ReduceKind::Max)};
}

Results count_nonzero(Call& call) { return reduced(call, call.self().cast(DType::Bool), ReduceKind::Sum); }

Results nansum(Call& call) {
  const Expr x = input_of(call);
  return reduced(call, where(equal(x, x), x, x.number(0)), ReduceKind::Sum);
}

/// The variance, and the mean.
Exprs moments(Call& call) {
  const Expr x = call.self().widened();
  const Ints axes = reduced_axes(call);
  Expr count = call.ints({1});
  for (const int64_t axis : axes) count = count * x.extent(axis);
  const double correction = call.real("correction", call.flag("unbiased", true) ? 1 : 0);
  const Expr deviation = x - x.reduce(ReduceKind::Mean, axes);
  const Expr freedom = maximum(count.as_scalar().cast(x.dtype()) - correction, 0);
  return {reduced(call, deviation, ReduceKind::SumSquare) / freedom, reduced(call, x, ReduceKind::Mean)};
}

template <bool root>
Results spread(Call& call) {
  Exprs results = moments(call);
  if (root) results[0] = results[0].unary(UnaryKind::Sqrt);
  return results;
}

Results vector_norm(Call& call) {
  const Expr x = input_of(call).widened();
  const double p = call.real("ord", call.real("p", 2));
  if (p == 1 || p == 2) return reduced(call, x, p == 1 ? ReduceKind::L1 : ReduceKind::L2);
  if (p == 0) return reduced(call, x.cast(DType::Bool), ReduceKind::Sum);
  if (std::isinf(p)) return reduced(call, x.unary(UnaryKind::Abs), p > 0 ? ReduceKind::Max : ReduceKind::Min);
  return power(reduced(call, power(x.unary(UnaryKind::Abs), p), ReduceKind::Sum), 1 / p);
}

Results linalg_norm(Call& call) {
  supported_if(!call.has("ord") || reduced_axes(call).size() == 1,
               "matrix norms other than the default are not supported");
  return vector_norm(call);
}

Results cosine_similarity(Call& call) {
  const Ints axes = {call.integer("dim", 1)};
  const auto unit = [&](Expr x, Expr other) {
    x = x.expand({other.shape()});
    return x / maximum(x.reduce(ReduceKind::L2, axes), call.real("eps", 1e-8));
  };
  const Expr a = call.operand("x1");
  const Expr b = call.operand("x2");
  return (unit(a, b) * unit(b, a)).reduce(ReduceKind::Sum, axes, false);
}

template <bool multiplies>
Results cumulative(Call& call) {
  return input_of(call).apply(Cumulative{multiplies}, {call.ints({call.axis("dim")}).as_scalar()});
}

/// Joins what is known of an earlier stretch of an axis with what is known of the stretch that follows it.
using Combine = Exprs (*)(const Exprs& earlier, const Exprs& later);

/// Each step doubles the stretch that an element stands for.
Exprs prefix_scan(const Exprs& elements, int axis, Combine combine) {
  const Expr length = elements[0].extent(axis);
  const Expr steps =
      ((length.number(1) << length.ints({62}).iota()) < length).cast(DType::Int64).reduce(ReduceKind::Sum, {0});
  return repeat(steps, elements, [&](Expr step, const Exprs& state) {
    const Expr before = state[0].extent(axis).iota() - (step.number(1) << step);
    Exprs earlier;
    for (const Expr part : state) earlier.push_back(part.gather(axis, maximum(before, 0)));
    Exprs next = combine(earlier, state);
    const Expr has_earlier = (before >= 0).with_trailing_axes(state[0].rank() - axis - 1);
    for (size_t i = 0; i < next.size(); ++i) next[i] = where(has_earlier, next[i], state[i]);
    return next;
  });
}

/// Of equal values the later one counts, and NaN beats every number.
template <bool largest>
Results running_extreme(Call& call) {
  const Expr x = call.self().dtype() == DType::Bool ? call.self().cast(DType::Int32) : call.self();
  if (x.rank() == 0) {
    call.ignore({"dim"});
    return Exprs{x, x.number(0)};
  }
  const int axis = call.axis("dim");
  const Expr places = x.extent(axis).iota().with_trailing_axes(x.rank() - axis - 1).expand({x.shape()});
  return prefix_scan({x, places}, axis, [](const Exprs& a, const Exprs& b) {
    const Expr is_passed = largest ? b[0] >= a[0] : b[0] <= a[0];
    const Expr stays = equal(b[0], b[0]) & is_passed.unary(UnaryKind::Not);
    return Exprs{where(stays, a[0], b[0]), where(stays, a[1], b[1])};
  });
}

Results log_cum_sum_exp(Call& call) {
  const Expr x = input_of(call).widened();
  return prefix_scan({x.rank() == 0 ? x.as_vector() : x}, call.axis("dim"),
                     [](const Exprs& a, const Exprs& b) {
                       return Exprs{stack({a[0], b[0]}, 0).reduce(ReduceKind::LogSumExp, {0}, false)};
                     })[0]
      .view({x.shape()});
}

constexpr SourceOperator operators[] = {
    {"aten.all", all},
    {"aten.amax", reduce<ReduceKind::Max>},
    {"aten.amin", reduce<ReduceKind::Min>},
    {"aten.aminmax", aminmax},
    {"aten.any", any},
    {"aten.argmax", position<true>},
    {"aten.argmin", position<false>},
    {"aten.cosine_similarity", cosine_similarity},
    {"aten.count_nonzero", count_nonzero},
    {"aten.cummax", running_extreme<true>},
    {"aten.cummin", running_extreme<false>},
    {"aten.cumprod", cumulative<true>},
    {"aten.cumsum", cumulative<false>},
    {"aten.linalg_norm", linalg_norm},
    {"aten.linalg_vector_norm", vector_norm},
    {"aten.logcumsumexp", log_cum_sum_exp},
    {"aten.logsumexp", reduce<ReduceKind::LogSumExp>},
    {"aten.max", extreme<true>},
    {"aten.mean", reduce<ReduceKind::Mean>},
    {"aten.min", extreme<false>},
    {"aten.nansum", nansum},
    {"aten.norm", vector_norm},
    {"aten.prod", reduce<ReduceKind::Prod>},
    {"aten.std", spread<true>},
    {"aten.std_mean", spread<true>},
    {"aten.sum", reduce<ReduceKind::Sum>},
    {"aten.var", spread<false>},
    {"aten.var_mean", spread<false>},
};

}  // namespace

Family reduction_operators() { return operators; }

}  // namespace plumb::torch
