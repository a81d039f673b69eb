#include <set>

#include "importers/tflite/fixed_point.h"
#include "importers/tflite/operator_table.h"
#include "importers/tflite/quantization.h"
#include "ops/quantized.h"
#include "ops/selection.h"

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
Results of_levels(const TfliteNode& node) {
  return reduced(node, in_result_levels(node, 0), kind);
}

template <ReduceKind kind>
Results of_flags(const TfliteNode& node) {
  const Expr flags = node.input(0).cast(DType::Int32);
  return reduced(node, flags, kind) > 0;
}

Results sum(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return of_numbers<ReduceKind::Sum>(node);
  const LevelScale from = quantization_of(node.tensor(0));
  const Expr sums = reduced(node, node.input(0).cast(DType::Int32) - from.zero_point, ReduceKind::Sum);
  return requantized(sums.cast(DType::Int64), from.scale, quantized_result(node));
}

Results mean(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return of_numbers<ReduceKind::Mean>(node);
  const QuantizedMean op{keeps_dims(node), quantization_of(node.tensor(0)), quantized_result(node)};
  return node.input(0).apply(op, {axes_of(node)});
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

Results l2_normalization(const TfliteNode& node) {
  constexpr double epsilon = 1e-6;
  const Expr x = node.real(0);
  return x / maximum(x.reduce(ReduceKind::L2, {-1}), epsilon);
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
    {"L2_NORMALIZATION", l2_normalization},
    {"MEAN", mean},
    {"REDUCE_ALL", of_flags<ReduceKind::Min>},
    {"REDUCE_ANY", of_flags<ReduceKind::Max>},
    {"REDUCE_MAX", of_levels<ReduceKind::Max>},
    {"REDUCE_MIN", of_levels<ReduceKind::Min>},
    {"REDUCE_PROD", of_numbers<ReduceKind::Prod>},
    {"SUM", sum},
    {"TOPK_V2", top_k},
    {"UNIQUE", unique},
};

}  // namespace

Family reduction_operators() { return operators; }

}  // namespace plumb::tflite
