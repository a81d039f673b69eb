#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/passes/rules/match.h"
#include "compiler/passes/rules/rules.h"

namespace plumb::passes {
namespace {

struct Bounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

std::optional<Bounds> bounds_of(NodeOf<Unary> node) {
  if (node && node->kind == UnaryKind::Relu) return Bounds{0, HUGE_VAL};
  if (node && node->kind == UnaryKind::Clip && node->alpha <= node->beta) return Bounds{node->alpha, node->beta};
  return std::nullopt;
}

Replacement min_or_max_as_clip(Rewriter& graph, NodeOf<Binary> node) {
  if ((node->kind != BinaryKind::Min && node->kind != BinaryKind::Max) || !is_float(graph.dtype(node.output()))) {
    return {};
  }
  const int side = graph.is_constant(node.input(0)) ? 1 : 0;
  const ValueId x = node.input(side);
  const std::optional<double> bound = scalar_operand(graph, node.input(1 - side), x);
  if (!bound || std::isnan(*bound)) return {};
  const Bounds bounds = node->kind == BinaryKind::Max ? Bounds{*bound, HUGE_VAL} : Bounds{-HUGE_VAL, *bound};
  return graph.unary(UnaryKind::Clip, x, bounds.low, bounds.high);
}

/// Merges two clips, and gives one its simplest form.
Replacement simplify_clip(Rewriter& graph, NodeOf<Unary> clip) {
  const std::optional<Bounds> outer = bounds_of(clip);
  const ValueId x = clip.input(0);
  if (!outer || !is_float(graph.dtype(x))) return {};
  const auto before = graph.fusable<Unary>(x);
  if (const std::optional<Bounds> inner = bounds_of(before)) {
    return graph.unary(UnaryKind::Clip, before.input(0), std::clamp(inner->low, outer->low, outer->high),
                       std::clamp(inner->high, outer->low, outer->high));
  }
  if (clip->kind != UnaryKind::Clip || outer->high != HUGE_VAL) return {};
  if (outer->low == 0) return graph.unary(UnaryKind::Relu, x);
  if (outer->low == -HUGE_VAL) return x;
  return {};
}

/// HardSigmoid or HardSwish, unless the shift is so large that slope * x + shift would cancel the digits of x.
Replacement add_ramp(Rewriter& graph, UnaryKind kind, ValueId x, double slope, double shift) {
  constexpr double largest_shift = 16;
  if (!(std::abs(shift) <= largest_shift)) return {};
  return graph.unary(kind, x, slope, shift);
}

/// clip(a * x + b, 0, 1).
Replacement fuse_unit_clip(Rewriter& graph, NodeOf<Unary> clip) {
  if (clip->kind != UnaryKind::Clip || clip->alpha != 0 || clip->beta != 1 || graph.must_be_exact()) return {};
  const Linear inner = peel_linear(graph, clip.input(0));
  if (inner.x == clip.input(0)) return {};
  return add_ramp(graph, UnaryKind::HardSigmoid, inner.x, inner.scale, inner.shift);
}

/// Whether coefficient * clip(...) runs from 0 to 1.
bool is_scaled_to_unit(const Unary& clip, double coefficient, DType dtype) {
  return clip.kind == UnaryKind::Clip && clip.alpha == 0 && clip.beta > 0 && is_near(coefficient * clip.beta, 1, dtype);
}

/// clip(a * x + b, 0, top) / top.
Replacement fuse_hard_sigmoid(Rewriter& graph, const Product& product) {
  const auto clip = graph.fusable<Unary>(product.factors[0]);
  if (!clip || !is_scaled_to_unit(*clip, product.coefficient, graph.dtype(clip.output()))) return {};
  const Linear inner = peel_linear(graph, clip.input(0));
  return add_ramp(graph, UnaryKind::HardSigmoid, inner.x, inner.scale / clip->beta, inner.shift / clip->beta);
}

/// x * (scale * function(argument(x)) + shift).
struct Gated {
  ValueId x = no_value;
  double scale = 1;
  double shift = 0;
  Unary function;
  Cubic argument{};
};

std::optional<Gated> read_gated(const Rewriter& graph, ValueId x, ValueId gate, double coefficient) {
  const Linear outer = peel_linear(graph, gate);
  const auto function = graph.fusable<Unary>(outer.x);
  const std::optional<Cubic> argument = function ? cubic_of(graph, function.input(0), x) : std::nullopt;
  if (!argument) return std::nullopt;
  return Gated{x, coefficient * outer.scale, coefficient * outer.shift, *function, *argument};
}

Replacement fuse_gelu(Rewriter& graph, const Gated& gated) {
  const bool exact = gated.function.kind == UnaryKind::Erf;
  if (!exact && gated.function.kind != UnaryKind::Tanh) return {};
  const double slope = exact ? 1 / std::numbers::sqrt2 : std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Cubic wanted{0, slope, 0, exact ? 0 : 0.044715 * slope};
  // Both functions are odd, which turns 1 - erf(-x) into 1 + erf(x).
  const double sign = gated.scale < 0 ? -1 : 1;
  const DType dtype = graph.dtype(gated.x);
  if (!is_near(sign * gated.scale, 0.5, dtype) || !is_near(gated.shift, 0.5, dtype)) return {};
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!is_near(sign * gated.argument[i], wanted[i], dtype)) return {};
  }
  return graph.unary(exact ? UnaryKind::Gelu : UnaryKind::GeluTanh, gated.x);
}

/// SiLU and HardSwish, whose gates take slope * x + offset.
Replacement fuse_swish(Rewriter& graph, const Gated& gated) {
  const auto [offset, slope, square, cube] = gated.argument;
  if (gated.shift != 0 || square != 0 || cube != 0) return {};
  const Unary& gate = gated.function;
  const DType dtype = graph.dtype(gated.x);
  if (gate.kind != UnaryKind::Sigmoid && graph.must_stay_exact()) return {};
  if (is_scaled_to_unit(gate, gated.scale, dtype)) {
    return add_ramp(graph, UnaryKind::HardSwish, gated.x, slope / gate.beta, offset / gate.beta);
  }
  if (gate.kind == UnaryKind::HardSigmoid) {
    const Replacement swish =
        add_ramp(graph, UnaryKind::HardSwish, gated.x, gate.alpha * slope, gate.alpha * offset + gate.beta);
    return swish ? Replacement(scaled(graph, *swish, gated.scale)) : std::nullopt;
  }
  // x * sigmoid(k * x) is silu(k * x) / k, and the layers on either side absorb both factors.
  const bool movable_slope = dtype == DType::Float32 && 0.125 <= slope && slope <= 8;
  if (gate.kind != UnaryKind::Sigmoid || offset != 0 || (slope != 1 && !movable_slope)) return {};
  return scaled(graph, graph.unary(UnaryKind::Silu, scaled(graph, gated.x, slope)), gated.scale / slope);
}

/// The activations that end in a multiplication.
Replacement fuse_product(Rewriter& graph, NodeOf<Binary> node) {
  if (node->kind != BinaryKind::Mul && node->kind != BinaryKind::Div) return {};
  const Product product = product_of(graph, node.output());
  if (!is_float(graph.dtype(node.output())) || !product.divisors.empty()) return {};
  if (product.factors.size() == 1 && !graph.must_be_exact()) return fuse_hard_sigmoid(graph, product);
  if (product.factors.size() != 2) return {};
  for (const int side : {0, 1}) {
    const auto gated = read_gated(graph, product.factors[side], product.factors[1 - side], product.coefficient);
    if (!gated) continue;
    const Replacement gelu = fuse_gelu(graph, *gated);
    return gelu ? gelu : fuse_swish(graph, *gated);
  }
  return {};
}

}  // namespace

Rules activation_rules() {
  return {on<Binary, min_or_max_as_clip>, on<Unary, simplify_clip>, on<Unary, fuse_unit_clip>,
          on<Binary, fuse_product>};
}

}  // namespace plumb::passes
