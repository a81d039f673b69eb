#include "compiler/passes/rules/match.h"

#include <cmath>

namespace plumb::passes {
namespace {

constexpr int deepest = 6;

std::optional<Linear> binary_step(const Rewriter& graph, NodeOf<Binary> node) {
  const ValueId a = node.input(0);
  const ValueId b = node.input(1);
  const bool constant_first = graph.is_constant(a);
  const std::optional<double> constant = constant_first ? scalar_operand(graph, a, b) : scalar_operand(graph, b, a);
  if (!constant || !std::isfinite(*constant)) return std::nullopt;
  const ValueId x = constant_first ? b : a;
  switch (node->kind) {
    case BinaryKind::Add: return Linear{x, 1, *constant};
    case BinaryKind::Sub: return constant_first ? Linear{x, -1, *constant} : Linear{x, 1, -*constant};
    case BinaryKind::Mul: return Linear{x, *constant, 0};
    case BinaryKind::Div:
      if (constant_first || *constant == 0) return std::nullopt;
      return Linear{x, 1 / *constant, 0};
    default: return std::nullopt;
  }
}

/// The node that computes `value`, if it is arithmetic with a float scalar.
std::optional<Linear> linear_step(const Rewriter& graph, ValueId value) {
  if (!is_float(graph.dtype(value))) return std::nullopt;
  if (const auto binary = graph.producer<Binary>(value)) return binary_step(graph, binary);
  const auto unary = graph.producer<Unary>(value);
  if (unary && unary->kind == UnaryKind::Neg) return Linear{unary.input(0), -1, 0};
  return std::nullopt;
}

Linear peel(const Rewriter& graph, ValueId value, bool with_shifts) {
  Linear whole{value};
  for (int depth = 0; depth < deepest && graph.uses(whole.x) == 1; ++depth) {
    const std::optional<Linear> step = linear_step(graph, whole.x);
    if (!step || (step->shift != 0 && !with_shifts)) break;
    whole = {step->x, whole.scale * step->scale, whole.scale * step->shift + whole.shift};
  }
  return whole;
}

void collect_factors(const Rewriter& graph, ValueId value, bool divides, int depth, Product& product) {
  const auto descend = [&](ValueId part, bool inverted) {
    collect_factors(graph, part, divides != inverted, depth + 1, product);
  };
  const auto take = [&](double number) { product.coefficient *= divides ? 1 / number : number; };
  if (is_float(graph.dtype(value)) && (depth == 0 || (depth < deepest && graph.uses(value) == 1))) {
    if (const std::optional<Linear> step = linear_step(graph, value); step && step->shift == 0) {
      take(step->scale);
      return descend(step->x, false);
    }
    const auto binary = graph.producer<Binary>(value);
    if (binary && (binary->kind == BinaryKind::Mul || binary->kind == BinaryKind::Div)) {
      if (const std::optional<double> number = scalar_operand(graph, binary.input(0), binary.input(1))) {
        take(*number);
      } else {
        descend(binary.input(0), false);
      }
      return descend(binary.input(1), binary->kind == BinaryKind::Div);
    }
    const auto unary = graph.producer<Unary>(value);
    if (unary && unary->kind == UnaryKind::Reciprocal) return descend(unary.input(0), true);
  }
  (divides ? product.divisors : product.factors).push_back(value);
}

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> read_cubic(const Rewriter& graph, ValueId value, ValueId x, int depth) {
  if (value == x) return Cubic{0, 1, 0, 0};
  if (depth > deepest || graph.uses(value) != 1) return std::nullopt;
  if (const std::optional<Linear> step = linear_step(graph, value)) {
    std::optional<Cubic> inner = read_cubic(graph, step->x, x, depth + 1);
    if (!inner) return std::nullopt;
    for (double& coefficient : *inner) coefficient *= step->scale;
    (*inner)[0] += step->shift;
    return inner;
  }
  const auto node = graph.producer<Binary>(value);
  if (!node) return std::nullopt;
  if (node->kind == BinaryKind::Pow) {
    if (node.input(0) != x || scalar_operand(graph, node.input(1), x) != 3) return std::nullopt;
    return Cubic{0, 0, 0, 1};
  }
  if (node->kind != BinaryKind::Add && node->kind != BinaryKind::Mul) return std::nullopt;
  std::optional<Cubic> a = read_cubic(graph, node.input(0), x, depth + 1);
  const std::optional<Cubic> b = read_cubic(graph, node.input(1), x, depth + 1);
  if (!a || !b) return std::nullopt;
  if (node->kind == BinaryKind::Mul) return multiply(*a, *b);
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

}  // namespace

bool broadcasts_into(const Type& part, const Type& whole) {
  if (part.rank() == 0) return true;
  if (part.rank() < 0 || part.rank() > whole.rank()) return false;
  for (int axis = -part.rank(); axis < 0; ++axis) {
    const int64_t extent = part.dim(axis);
    if (extent != 1 && (extent == unknown_dim || extent != whole.dim(axis))) return false;
  }
  return true;
}

std::optional<double> scalar_operand(const Rewriter& graph, ValueId operand, ValueId other) {
  if (!graph.is_constant(operand) || graph.rank(operand) > std::max(graph.rank(other), 0)) return std::nullopt;
  return constant_scalar(graph.graph(), operand);
}

bool is_near(double value, double wanted, DType dtype) {
  const double tolerance = dtype == DType::Float64 ? 1e-12 : dtype == DType::Float32 ? 2e-5 : 1e-3;
  return std::abs(value - wanted) <= tolerance * std::abs(wanted);
}

Linear peel_linear(const Rewriter& graph, ValueId value) { return peel(graph, value, true); }

Linear peel_scale(const Rewriter& graph, ValueId value) { return peel(graph, value, false); }

Product product_of(const Rewriter& graph, ValueId value) {
  Product product;
  collect_factors(graph, value, false, 0, product);
  return product;
}

std::optional<Cubic> cubic_of(const Rewriter& graph, ValueId value, ValueId x) {
  return read_cubic(graph, value, x, 0);
}

ValueId scaled(Rewriter& graph, ValueId x, double factor) {
  return factor == 1 ? x : graph.binary(BinaryKind::Mul, x, graph.scalar(graph.dtype(x), factor));
}

}  // namespace plumb::passes
