#include "compiler/passes/rules/affine.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"

namespace plumb::passes {
namespace {

/// Adding a larger number and taking it away again is a way to round.
constexpr double largest_movable_shift = 256;

/// False for NaN too.
bool is_within(const Tensor& constant, double limit) {
  if (!constant) return true;
  const std::span<const double> values = constant.values<double>();
  return std::all_of(values.begin(), values.end(), [&](double value) { return std::abs(value) <= limit; });
}

std::optional<Affine> if_tame(Affine affine) {
  constexpr double largest = 1e9;
  if (!is_within(affine.scale, largest) || !is_within(affine.shift, largest)) return std::nullopt;
  return affine;
}

Tensor mapped(const Tensor& constant, double (*function)(double)) {
  Tensor result = constant.clone();
  for (double& value : result.values<double>()) value = function(value);
  return result;
}

/// Whether one of the two has the size of their broadcast.
bool nest(const Tensor& a, const Tensor& b) {
  return !a || !b || element_count(broadcast_shapes(a.shape(), b.shape())) <= std::max(a.size(), b.size());
}

Tensor combine(BinaryKind kind, const Tensor& a, const Tensor& b) {
  if (!a || !b) return a ? a : b;
  return Op(Binary{kind}).evaluate(std::vector{a, b}).front();
}

/// In k * (x + s) + b, the sum x + s is exact where it cancels, and the error there is that of rounding b. In
/// k * x + (k * s + b) it is that of rounding k * s, so that must not be much larger than b.
bool hides_in(const Tensor& moved, const Tensor& later_shift) {
  constexpr double largest_ratio = 16;
  if (!later_shift) return is_within(moved, 0);
  const Tensor sizes = mapped(later_shift, [](double value) { return std::max(std::abs(value), 1e-300); });
  return is_within(combine(BinaryKind::Div, moved, sizes), largest_ratio);
}

}  // namespace

std::optional<Affine> read_affine(const Rewriter& graph, NodeOf<Binary> node) {
  constexpr int64_t most_elements = 1 << 16;
  if (!node || node->kind > BinaryKind::Div || graph.dtype(node.output()) != DType::Float32) return std::nullopt;
  const bool constant_first = graph.is_constant(node.input(0));
  const Constant* operand = graph.graph().constant(node.input(constant_first ? 0 : 1));
  if (operand == nullptr || operand->storage().size() > most_elements) return std::nullopt;
  const ValueId x = node.input(constant_first ? 1 : 0);
  const Tensor constant = convert(operand->tensor(), DType::Float64);
  switch (node->kind) {
    case BinaryKind::Add: return if_tame({x, {}, constant});
    case BinaryKind::Mul: return if_tame({x, constant, {}});
    case BinaryKind::Sub:
      if (constant_first) return if_tame({x, Tensor::scalar(-1.0), constant});
      return if_tame({x, {}, mapped(constant, [](double value) { return -value; })});
    default:
      if (constant_first) return std::nullopt;
      return if_tame({x, mapped(constant, [](double value) { return 1 / value; }), {}});
  }
}

std::optional<Affine> compose(const Affine& outer, const Affine& inner) {
  if (!is_within(inner.shift, largest_movable_shift) || !nest(outer.scale, inner.scale) ||
      !nest(outer.scale, inner.shift)) {
    return std::nullopt;
  }
  const Tensor moved = inner.shift ? combine(BinaryKind::Mul, inner.shift, outer.scale) : Tensor();
  if (!nest(moved, outer.shift) || (moved && !hides_in(moved, outer.shift))) return std::nullopt;
  return if_tame(
      {inner.x, combine(BinaryKind::Mul, inner.scale, outer.scale), combine(BinaryKind::Add, moved, outer.shift)});
}

}  // namespace plumb::passes
