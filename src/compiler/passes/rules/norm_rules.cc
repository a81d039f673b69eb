#include <algorithm>
#include <set>

#include "compiler/passes/rules/match.h"
#include "compiler/passes/rules/rules.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reduce.h"

// Layer normalisation is found in three steps: an RMS normalisation, the centring before it, and the scale and bias
// after it.
namespace plumb::passes {
namespace {

Ints sorted_axes(Ints axes, int rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::sort(axes.begin(), axes.end());
  return axes;
}

/// A statistic of x over some axes, which it keeps.
struct Moment {
  ValueId x = no_value;
  Ints axes;

  bool operator==(const Moment&) const = default;
};

/// Reads `term` as a mean, which may be spelled as a sum over the count.
std::optional<Moment> read_mean(const Rewriter& graph, const Linear& term) {
  const auto reduce = graph.producer<Reduce>(term.x);
  if (!reduce || !reduce->keep_dims || (reduce->kind != ReduceKind::Mean && reduce->kind != ReduceKind::Sum)) return {};
  const Type type = graph.type(reduce.input(0));
  const std::optional<Ints> axes = constant_ints(graph.graph(), reduce.input(1));
  if (!is_float(type.dtype) || type.rank() < 0 || !axes || axes->empty()) return {};
  double weight = term.scale;
  for (const int64_t axis : *axes) {
    if (reduce->kind == ReduceKind::Mean) break;
    if (type.dim(axis) == unknown_dim) return {};
    weight *= static_cast<double>(type.dim(axis));
  }
  if (!is_near(weight, 1, type.dtype)) return {};
  return Moment{reduce.input(0), sorted_axes(*axes, type.rank())};
}

/// sqrt(mean(x * x) + epsilon).
struct Deviation {
  Moment of;
  double epsilon = 0;
};

std::optional<Deviation> read_deviation(const Rewriter& graph, const Product& product) {
  const auto root =
      product.divisors.size() == 1 ? graph.fusable(product.divisors[0], UnaryKind::Sqrt) : NodeOf<Unary>();
  if (!root) return {};
  const Linear variance = peel_linear(graph, root.input(0));
  const std::optional<Moment> mean = read_mean(graph, variance);
  if (!mean || graph.uses(variance.x) != 1 || variance.shift < 0) return {};
  const auto square = graph.fusable(mean->x, BinaryKind::Mul);
  if (!square || square.input(0) != square.input(1)) return {};
  return Deviation{{square.input(0), mean->axes}, variance.shift};
}

/// If `centered.x` is x - mean(x) over the same axes, that x.
std::optional<ValueId> read_centering(const Rewriter& graph, const Moment& centered) {
  const auto difference = graph.producer<Binary>(centered.x);
  if (!difference || difference->kind != BinaryKind::Sub) return {};
  const ValueId x = difference.input(0);
  if (read_mean(graph, peel_scale(graph, difference.input(1))) != Moment{x, centered.axes}) return {};
  return x;
}

/// Takes one occurrence of `factor` out of the product.
bool remove_factor(Product& product, ValueId factor) {
  const auto found = std::find(product.factors.begin(), product.factors.end(), factor);
  if (found == product.factors.end()) return false;
  product.factors.erase(found);
  return true;
}

ValueId times_the_rest(Rewriter& graph, ValueId value, const Product& product) {
  for (const ValueId factor : product.factors) value = graph.binary(BinaryKind::Mul, value, factor);
  return scaled(graph, value, product.coefficient);
}

/// x / sqrt(mean(x * x) + epsilon), among other factors.
Replacement fuse_rms_norm(Rewriter& graph, NodeOf<Binary> node) {
  if ((node->kind != BinaryKind::Mul && node->kind != BinaryKind::Div) || graph.must_stay_exact()) return {};
  Product product = product_of(graph, node.output());
  const std::optional<Deviation> deviation = read_deviation(graph, product);
  if (!deviation || !remove_factor(product, deviation->of.x)) return {};
  const Norm norm{.axes = deviation->of.axes, .epsilon = deviation->epsilon, .center = false};
  return times_the_rest(graph, graph.add(norm, {deviation->of.x}), product);
}

/// rms_norm(x - mean(x)).
Replacement absorb_centering(Rewriter& graph, NodeOf<Norm> norm) {
  ValueIds inputs = norm.inputs();
  const int rank = graph.rank(inputs[0]);
  if (norm->center || rank < 0 || graph.uses(inputs[0]) != 1) return {};
  const std::optional<ValueId> x = read_centering(graph, {inputs[0], sorted_axes(norm->axes, rank)});
  if (!x) return {};
  inputs[0] = *x;
  return graph.add(Norm{.axes = norm->axes, .epsilon = norm->epsilon, .center = true}, inputs);
}

/// bias - term, in which the bias is a constant or is left out.
struct Offset {
  ValueId bias = no_value;
  Product term;
};

Offset read_offset(const Rewriter& graph, ValueId value) {
  Offset offset;
  bool subtracted = false;
  if (const auto difference = graph.fusable(value, BinaryKind::Sub);
      difference && graph.is_constant(difference.input(0))) {
    offset.bias = difference.input(0);
    value = difference.input(1);
    subtracted = true;
  } else if (const auto sum = graph.fusable(value, BinaryKind::Add)) {
    const int side = graph.is_constant(sum.input(0)) ? 0 : 1;
    offset.bias = sum.input(side);
    value = sum.input(1 - side);
  }
  if (graph.uses(value) == 1) offset.term = product_of(graph, value);
  if (!subtracted) offset.term.coefficient *= -1;
  return offset;
}

/// x * m + (bias - mean(x) * m) with m = scale / deviation, as TensorFlow writes it.
Replacement fuse_distributed(Rewriter& graph, NodeOf<Binary> scaling, Offset offset) {
  if (!scaling || offset.term.coefficient != 1 || offset.term.factors.size() != 2 || !offset.term.divisors.empty()) {
    return {};
  }
  for (const int side : {0, 1}) {
    const ValueId x = scaling.input(side);
    const ValueId multiplier = scaling.input(1 - side);
    if (graph.uses(multiplier) != 2 || !remove_factor(offset.term, multiplier)) continue;
    const Product product = product_of(graph, multiplier);
    const std::optional<Deviation> deviation = read_deviation(graph, product);
    if (!deviation || read_centering(graph, deviation->of) != x ||
        read_mean(graph, {offset.term.factors[0]}) != Moment{x, deviation->of.axes}) {
      return {};
    }
    const Norm norm{.axes = deviation->of.axes, .epsilon = deviation->epsilon, .center = true};
    const ValueId result = times_the_rest(graph, graph.add(norm, {x}), product);
    return offset.bias == no_value ? result : graph.binary(BinaryKind::Add, result, offset.bias);
  }
  return {};
}

Replacement fuse_distributed_norm(Rewriter& graph, NodeOf<Binary> sum) {
  if (sum->kind != BinaryKind::Add || graph.must_stay_exact()) return {};
  for (const int side : {0, 1}) {
    const auto scaling = graph.fusable(sum.input(side), BinaryKind::Mul);
    if (!scaling) continue;
    if (const Replacement norm = fuse_distributed(graph, scaling, read_offset(graph, sum.input(1 - side)))) return norm;
  }
  return {};
}

/// Whether `constant` and the norm's own scale and bias are constants that vary only along the normalised axes, as in
/// layer normalisation, or along one axis, as in instance normalisation. Kernels are fast on these forms.
bool can_absorb(const Rewriter& graph, NodeOf<Norm> norm, ValueId constant) {
  const Type type = graph.type(norm.input(0));
  if (type.rank() < 0) return false;
  std::set<int64_t> varying;
  for (const ValueId operand : {constant, norm.input(1), norm.input(2)}) {
    if (operand == no_value) continue;
    const Type part = graph.type(operand);
    // The norm's own operands fit x even where its extents are unknown.
    if (!graph.is_constant(operand) || (operand == constant && !broadcasts_into(part, type))) return false;
    for (int axis = -part.rank(); axis < 0; ++axis) {
      if (part.dim(axis) != 1) varying.insert(type.rank() + axis);
    }
  }
  const Ints axes = sorted_axes(norm->axes, type.rank());
  const bool one_form = norm.input(1) == no_value || norm.input(2) == no_value || graph.rank(constant) == 0 ||
                        graph.type(norm.input(1)) == graph.type(constant);
  return one_form && (varying.size() <= 1 || std::includes(axes.begin(), axes.end(), varying.begin(), varying.end()));
}

/// norm(x) * constant and norm(x) + constant.
Replacement absorb_scale_or_bias(Rewriter& graph, NodeOf<Binary> node) {
  if (node->kind != BinaryKind::Mul && node->kind != BinaryKind::Add) return {};
  const int side = graph.is_constant(node.input(0)) ? 1 : 0;
  const auto norm = graph.fusable<Norm>(node.input(side));
  const ValueId constant = node.input(1 - side);
  if (!norm || !can_absorb(graph, norm, constant)) return {};
  const auto applied = [&](ValueId to) { return to == no_value ? constant : graph.binary(node->kind, to, constant); };
  const ValueId scale = norm.input(1);
  const ValueId bias = norm.input(2);
  if (node->kind == BinaryKind::Add) return graph.add(*norm, {norm.input(0), scale, applied(bias)});
  return graph.add(*norm, {norm.input(0), applied(scale), bias == no_value ? no_value : applied(bias)});
}

}  // namespace

Rules norm_rules() {
  return {on<Binary, fuse_rms_norm>, on<Norm, absorb_centering>, on<Binary, fuse_distributed_norm>,
          on<Binary, absorb_scale_or_bias>};
}

}  // namespace plumb::passes
