#include "compiler/passes/rules/affine.h"
#include "compiler/passes/rules/match.h"
#include "compiler/passes/rules/rules.h"
#include "runtime/core/convert.h"

namespace plumb::passes {
namespace {

Replacement simplify_power(Rewriter& graph, NodeOf<Binary> power) {
  const ValueId x = power.input(0);
  if (power->kind != BinaryKind::Pow || !is_float(graph.dtype(x))) return {};
  const std::optional<double> exponent = scalar_operand(graph, power.input(1), x);
  if (exponent == 2) return graph.binary(BinaryKind::Mul, x, x);
  if (exponent == 0.5) return graph.unary(UnaryKind::Sqrt, x);
  if (exponent == -0.5) return graph.unary(UnaryKind::Reciprocal, graph.unary(UnaryKind::Sqrt, x));
  if (exponent == -1) return graph.unary(UnaryKind::Reciprocal, x);
  return {};
}

ValueId apply(Rewriter& graph, BinaryKind kind, ValueId x, const Tensor& constant) {
  return constant ? graph.binary(kind, x, graph.constant(convert(constant, DType::Float32))) : x;
}

/// A chain of arithmetic with constants becomes a Mul and an Add, or one of them, if that is shorter.
Replacement merge_affine_chain(Rewriter& graph, NodeOf<Binary> node) {
  if (graph.must_be_exact() || (!graph.fusable<Binary>(node.input(0)) && !graph.fusable<Binary>(node.input(1)))) {
    return {};
  }
  std::optional<Affine> whole = read_affine(graph, node);
  // What comes before is merged already, so it is two nodes long at most.
  for (int length = 2; whole && length <= 3; ++length) {
    const std::optional<Affine> inner = read_affine(graph, graph.fusable<Binary>(whole->x));
    whole = inner ? compose(*whole, *inner) : std::nullopt;
    if (whole && (length == 3 || !whole->scale || !whole->shift)) {
      return apply(graph, BinaryKind::Add, apply(graph, BinaryKind::Mul, whole->x, whole->scale), whole->shift);
    }
  }
  return {};
}

}  // namespace

Rules arithmetic_rules() { return {on<Binary, simplify_power>, on<Binary, merge_affine_chain>}; }

}  // namespace plumb::passes
