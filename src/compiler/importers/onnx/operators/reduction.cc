#include <limits>

#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/subgraph.h"
#include "runtime/ops/numeric.h"

namespace plumb::onnx {
namespace {

/// Left out if all axes are reduced.
Expr reduced_axes(OnnxNode& node, int64_t input_since) {
  if (node.opset() < input_since) {
    const Ints axes = node.integers("axes");
    return axes.empty() ? Expr() : distinct_axes(node.ints(axes), node.input(0));
  }
  const Expr axes = node.has(1) ? distinct_axes(node.shape_input(1).as_vector(), node.input(0)) : node.ints({});
  if (node.flag("noop_with_empty_axes") || axes.known_size() > 0) return axes;
  if (axes.known_size() == 0) return {};
  const Expr is_empty = equal(axes.extent(0), 0).cast(DType::Int64);
  return concat({axes, (node.input(0).axis_count() * is_empty).iota()}, 0);
}

template <ReduceKind kind>
Results reduce(OnnxNode& node) {
  const Expr axes = reduced_axes(node, kind == ReduceKind::Sum ? 13 : 18);
  return node.input(0).apply(Reduce{kind, node.flag("keepdims", true)}, {axes});
}

Results reduce_log_sum(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr real = is_float(x.dtype()) ? x.widened() : x.cast(DType::Float64);
  const Expr sum = real.apply(Reduce{ReduceKind::Sum, node.flag("keepdims", true)}, {reduced_axes(node, 18)});
  return sum.unary(UnaryKind::Log).cast(x.dtype());
}

template <bool largest>
Results arg_reduce(OnnxNode& node) {
  return node.apply(
      ArgReduce{node.integer("axis", 0), largest, node.flag("keepdims", true), node.flag("select_last_index")});
}

template <bool is_product>
Results cumulative(OnnxNode& node) {
  return node.apply(Cumulative{is_product, node.flag("exclusive"), node.flag("reverse")});
}

Expr log_add_exp(Expr a, Expr b) {
  // Equal infinities would give NaN as their difference.
  const Expr gap = where(equal(a, b), a.number(0), (a - b).unary(UnaryKind::Abs).unary(UnaryKind::Neg));
  return maximum(a, b) + gap.unary(UnaryKind::Softplus);
}

/// Each round joins every prefix with the one that ends just before it starts, which doubles its length.
Results log_cum_sum_exp(OnnxNode& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const Expr length = x.extent(axis);
  const Exprs initial{x.widened(), node.ints({1})};
  const Exprs results = build_loop(node.builder(), {}, length > 1, initial, [&](Subgraph& body, const Exprs& in) {
    const Expr sums = in[2];
    const Expr reach = in[3];
    const Expr earlier = sums.slice(axis, 0, 0 - reach).pad(axis, reach, 0, -std::numeric_limits<double>::infinity());
    return Exprs{reach * 2 < body.capture(length), log_add_exp(sums, earlier), reach * 2};
  });
  return results[0].cast(x.dtype());
}

constexpr SourceOperator operators[] = {
    {"ArgMax", 1, arg_reduce<true>},           {"ArgMin", 1, arg_reduce<false>},
    {"CumProd", 26, cumulative<true>},         {"CumSum", 11, cumulative<false>},
    {"Det", 11, direct<Determinant>},          {"LogCumSumExp", 29, log_cum_sum_exp},
    {"ReduceL1", 1, reduce<ReduceKind::L1>},   {"ReduceL2", 1, reduce<ReduceKind::L2>},
    {"ReduceLogSum", 1, reduce_log_sum},       {"ReduceLogSumExp", 1, reduce<ReduceKind::LogSumExp>},
    {"ReduceMax", 1, reduce<ReduceKind::Max>}, {"ReduceMean", 1, reduce<ReduceKind::Mean>},
    {"ReduceMin", 1, reduce<ReduceKind::Min>}, {"ReduceProd", 1, reduce<ReduceKind::Prod>},
    {"ReduceSum", 1, reduce<ReduceKind::Sum>}, {"ReduceSumSquare", 1, reduce<ReduceKind::SumSquare>},
};

}  // namespace

Family reduction_operators() { return operators; }

}  // namespace plumb::onnx
