#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/importers/integer_math.h"
#include "compiler/importers/subgraph.h"
#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/selection.h"

namespace plumb::tflite {
namespace {

bool keeps_dims(const TfliteNode& node) { return node.options().flag(0); }

/// TFLite allows an axis to be listed twice.
Expr axes_of(const TfliteNode& node) {
  const Expr listed = node.indices(1).as_vector();
  const std::optional<Ints> known = listed.known_ints();
  if (!known || node.input(0).rank() < 0) return listed;
  std::set<int64_t> axes;
  if (node.rank(0) > 0) {
    for (const int64_t axis : *known) axes.insert(normalize_axis(axis, node.rank(0)));
  }
  return listed.ints({axes.begin(), axes.end()});
}

Expr reduced(const TfliteNode& node, Expr x, ReduceKind kind) {
  return x.apply(Reduce{kind, keeps_dims(node)}, {axes_of(node)});
}

template <ReduceKind kind>
Results of_numbers(const TfliteNode& node) {
  return reduced(node, node.real(0), kind);
}

template <ReduceKind kind>
Results of_quantized(const TfliteNode& node) {
  return reduced(node, in_result_scale(node, 0), kind);
}

template <ReduceKind kind>
Results of_flags(const TfliteNode& node) {
  const Expr flags = node.input(0).cast(DType::Int32);
  return reduced(node, flags, kind) > 0;
}

Results sum(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return of_numbers<ReduceKind::Sum>(node);
  const QuantScale from = quantization_of(node.tensor(0));
  const Expr sums = reduced(node, node.input(0).cast(DType::Int32) - from.zero_point, ReduceKind::Sum);
  return result_values(node, times_multipliers(sums.cast(DType::Int64), {from.scale / scale_of(node.result())}));
}

Results mean(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return of_numbers<ReduceKind::Mean>(node);
  const QuantScale from = quantization_of(node.tensor(0));
  const Expr x = node.input(0);
  if (works_on_bytes(node, 1))
    return x.apply(QuantizedMean{keeps_dims(node), from, quantized_result(node)}, {axes_of(node)});
  const Expr sums = reduced(node, steps_of(node, 0), ReduceKind::Sum);
  const Expr count = product(x.shape().gather(0, axes_of(node)));
  return result_values(node, fixed_point_mean(sums, count, from.scale / scale_of(node.result())));
}

/// Each factor takes its share of the change of scale, and the product is rounded after each.
Results product_of(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return of_numbers<ReduceKind::Prod>(node);
  const Expr x = steps_of(node, 0);
  const std::optional<Ints> axes = axes_of(node).known_ints();
  int64_t factors = axes && x.rank() >= 0 ? 1 : 0;
  Ints order = axes.value_or(Ints());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0) {
      order.push_back(axis);
    } else {
      factors = checked_mul(factors, std::max<int64_t>(x.dim(axis), 0));
    }
  }
  if (factors == 0) unsupported("a quantised product must be over constant axes of fixed extents");
  const double share =
      scale_of(node.tensor(0)) / std::pow(double{scale_of(node.result())}, 1 / static_cast<double>(factors));
  const Expr rows = x.transpose(order).view({factors, -1});
  const auto next = [&](Subgraph& body, const Exprs& in) {
    return Exprs{in[1], times_short_multipliers(in[2] * body.capture(rows).gather(0, in[0] + 1), {share})};
  };
  const Expr all = build_loop(x.builder(), x.ints({factors - 1}), {}, {rows.at(0, 0)}, next)[0];
  return result_values(node, times_short_multipliers(all, {share})).view({reduced(node, x, ReduceKind::Max).shape()});
}

template <bool largest>
Results arg_reduce(const TfliteNode& node) {
  const Expr x = node.input(0);
  return (x.dtype() == DType::Bool ? x.cast(DType::Int32) : x).apply(ArgReduce{node.constant_int(1), largest, false});
}

Results cumsum(const TfliteNode& node) {
  enum { Exclusive, Reverse };
  const Cumulative op{.exclusive = node.options().flag(Exclusive), .reverse = node.options().flag(Reverse)};
  return node.real(0).apply(op, {node.indices(1).as_scalar()});
}

Results top_k(const TfliteNode& node) { return node.input(0).apply_all(TopK{}, {node.indices(1).as_vector()}); }

Results unique(const TfliteNode& node) {
  const Exprs found = node.input(0).apply_all(Unique{.sorted = false});
  return Exprs{found[0], found[2]};
}

constexpr SourceOperator operators[] = {
    {"ARG_MAX", arg_reduce<true>},
    {"ARG_MIN", arg_reduce<false>},
    {"CUMSUM", cumsum},
    {"MEAN", mean},
    {"REDUCE_ALL", of_flags<ReduceKind::Min>},
    {"REDUCE_ANY", of_flags<ReduceKind::Max>},
    {"REDUCE_MAX", of_quantized<ReduceKind::Max>},
    {"REDUCE_MIN", of_quantized<ReduceKind::Min>},
    {"REDUCE_PROD", product_of},
    {"SUM", sum},
    {"TOPK_V2", top_k},
    {"UNIQUE", unique},
};

}  // namespace

Family reduction_operators() { return operators; }

}  // namespace plumb::tflite
