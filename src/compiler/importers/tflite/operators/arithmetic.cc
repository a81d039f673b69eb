#include <algorithm>

#include "compiler/importers/complex.h"
#include "compiler/importers/formulas.h"
#include "compiler/importers/integer_math.h"
#include "compiler/importers/tflite/lookup_tables.h"
#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/quantized.h"

namespace plumb::tflite {
namespace {

template <BinaryKind kind>
Results binary(const TfliteNode& node) {
  return node.real(0).binary(kind, node.real(1));
}

/// Both operands go to one finer scale first, and are rounded there.
Expr int16_sum(const TfliteNode& node, BinaryKind kind) {
  enum { FusedActivation, PotScaleInt16 };
  constexpr int finer = 1 << 15;
  const std::optional<int> a = power_of_two(scale_of(node.tensor(0)));
  const std::optional<int> b = power_of_two(scale_of(node.tensor(1)));
  const std::optional<int> y = power_of_two(scale_of(node.result()));
  if (node.options() && node.options().flag(PotScaleInt16, true) && a && b && y == std::max(*a, *b)) {
    const auto shifted = [&](size_t i, int by) { return rounded_shift(steps_of(node, i), std::min(by, 32)); };
    const Expr first = shifted(0, *y - *a);
    return first.binary(kind, shifted(1, *y - *b));
  }
  const double common = 2 * std::max(scale_of(node.tensor(0)), scale_of(node.tensor(1)));
  const auto rescaled = [&](size_t i) {
    return times_multipliers(steps_of(node, i) * finer, {scale_of(node.tensor(i)) / common});
  };
  const Expr first = rescaled(0);
  return times_multipliers(first.binary(kind, rescaled(1)), {common / finer / scale_of(node.result())});
}

Expr int16_product(const TfliteNode& node) {
  const Expr a = steps_of(node, 0);
  const Expr product = a * steps_of(node, 1);
  // The gates of a recurrent cell, whose scales are taken to be 2^-15 and, for the result, 2^-7.
  if (holds_bytes(node.result())) return rounded_shift((product + (1 << 14)) >> 15, 8);
  const double unit = double{scale_of(node.tensor(0))} * scale_of(node.tensor(1));
  return times_multipliers(product, {unit / scale_of(node.result())});
}

Expr quantized_quotient(const TfliteNode& node) {
  const Expr divisor = steps_of(node, 1);
  const Expr dividend = steps_of(node, 0) * divisor.unary(UnaryKind::Sign);
  const ScaledMantissa inverse = fixed_point_reciprocal(maximum(divisor.unary(UnaryKind::Abs), 1));
  const Expr headroom = 31 - bit_length(dividend.binary(BinaryKind::Xor, dividend >> 63));
  const double factor = scale_of(node.tensor(0)) / (double{scale_of(node.tensor(1))} * scale_of(node.result()));
  const Multiplier to_output = Multiplier::of(factor, Rounding::FixedPoint);
  const Expr steps =
      times_multiplier(high_product(dividend << headroom, inverse.mantissa), divisor.number(to_output.mantissa),
                       inverse.exponent - headroom + to_output.exponent);
  // A division by zero saturates.
  return where(equal(divisor, 0), steps_of(node, 0) << 32, steps);
}

template <BinaryKind kind>
Results fused(const TfliteNode& node) {
  enum { FusedActivation };
  const Activation activation = activation_of(node, FusedActivation);
  if (!is_all_quantized(node, 2)) return activated(node.real(0).binary(kind, node.real(1)), activation);
  if (kind == BinaryKind::Div) return result_values(node, quantized_quotient(node), activation);
  if (!works_on_bytes(node, 2))
    return result_values(node, kind == BinaryKind::Mul ? int16_product(node) : int16_sum(node, kind), activation);
  const QuantizedBinary op{kind, quantization_of(node.tensor(0)), quantization_of(node.tensor(1)),
                           quantized_result(node, activation)};
  return node.input(0).apply(op, {node.input(1)});
}

/// LiteRT compares quantised values after rounding them to multiples of 1 / 256, but orders int16 by their values.
Expr compared(const TfliteNode& node, size_t i, BinaryKind kind) {
  const bool orders_int16 = kind != BinaryKind::Equal && node.tensor(i).dtype() == DType::Int16;
  if (!holds_quantized(node.tensor(i)) || orders_int16) return node.input(i);
  return times_multipliers(steps_of(node, i) * 256, {quantization_of(node.tensor(i)).scale});
}

template <BinaryKind kind, bool negated = false>
Results compare(const TfliteNode& node) {
  const Expr a = compared(node, 0, kind);
  const Expr holds = a.binary(kind, compared(node, 1, kind));
  return negated ? holds.unary(UnaryKind::Not) : holds;
}

bool is_complex(const TensorDef& tensor) { return tensor.element.kind == ElementType::Kind::Complex; }

Results multiply(const TfliteNode& node) {
  if (!is_complex(node.result())) return fused<BinaryKind::Mul>(node);
  return (Complex::unpack(node.input(0)) * Complex::unpack(node.input(1))).packed();
}

/// TFLite compares the quantised values, whatever they stand for.
template <BinaryKind kind>
Results on_quantized(const TfliteNode& node) {
  return node.input(0).binary(kind, node.input(1));
}

Results add_n(const TfliteNode& node) {
  Expr sum = node.real(0);
  for (size_t i = 1; i < node.input_count(); ++i) sum = sum + node.real(i);
  return sum;
}

/// Both operands go to one finer scale first, and are rounded there.
Expr quantized_squared_difference(const TfliteNode& node) {
  constexpr int finer = 1 << 7;
  const double common = 2 * std::max(quantization_of(node.tensor(0)).scale, quantization_of(node.tensor(1)).scale);
  const auto rescaled = [&](size_t i) {
    const QuantScale from = quantization_of(node.tensor(i));
    const Expr x = node.input(i);
    const Expr steps = x.constant(all_byte_values(x.dtype())).cast(DType::Int64) - from.zero_point;
    return x.apply(Lookup{}, {times_multipliers(steps * finer, {from.scale / common})});
  };
  const Expr difference = rescaled(0) - rescaled(1);
  return result_values(
      node, times_multipliers(difference * difference, {common * common / (finer * finer) / scale_of(node.result())}));
}

Results squared_difference(const TfliteNode& node) {
  if (works_on_bytes(node, 2)) return quantized_squared_difference(node);
  const Expr difference = node.real(0) - node.real(1);
  return difference * difference;
}

Results floor_div(const TfliteNode& node) {
  const Expr a = node.input(0);
  const Expr b = node.input(1);
  if (!is_float(a.dtype())) return floor_quotient(a, b);
  // LiteRT divides in float64, where 1 / 0.1F is less than 10.
  return (a.cast(DType::Float64) / b.cast(DType::Float64)).unary(UnaryKind::Floor).cast(a.dtype());
}

Results atan2(const TfliteNode& node) { return angle_of(node.real(0), node.real(1)); }

Results select_v2(const TfliteNode& node) {
  return where(node.input(0), in_result_scale(node, 1), in_result_scale(node, 2));
}

/// A vector of conditions picks whole rows.
Results select(const TfliteNode& node) {
  if (node.rank(0) != 1 || node.rank(1) <= 1) return select_v2(node);
  return where(node.input(0).with_trailing_axes(node.rank(1) - 1), node.input(1), node.input(2));
}

Results cast(const TfliteNode& node) {
  const Expr x = node.input(0);
  if (is_complex(node.result())) return is_complex(node.tensor(0)) ? x : Complex::of_real(x).packed();
  return (is_complex(node.tensor(0)) ? Complex::unpack(x).real : x).cast(node.result().dtype());
}

Results bitcast(const TfliteNode& node) {
  const DType to = node.result().dtype();
  if (size_of(to) != size_of(node.input(0).dtype())) unsupported("the two types must have one width");
  return node.input(0).apply(Cast{to, true});
}

Results range(const TfliteNode& node) {
  return node.input(0).as_scalar().apply(Range{}, {node.input(1).as_scalar(), node.input(2).as_scalar()});
}

constexpr SourceOperator operators[] = {
    {"ADD", fused<BinaryKind::Add>},
    {"ADD_N", add_n},
    {"ATAN2", atan2},
    {"BITCAST", bitcast},
    {"BITWISE_XOR", on_quantized<BinaryKind::Xor>},
    {"CAST", cast},
    {"DIV", fused<BinaryKind::Div>},
    {"EQUAL", compare<BinaryKind::Equal>},
    {"FLOOR_DIV", floor_div},
    {"FLOOR_MOD", on_quantized<BinaryKind::Mod>},
    {"GREATER", compare<BinaryKind::Greater>},
    {"GREATER_EQUAL", compare<BinaryKind::GreaterEqual>},
    {"LESS", compare<BinaryKind::Less>},
    {"LESS_EQUAL", compare<BinaryKind::LessEqual>},
    {"LOGICAL_AND", binary<BinaryKind::And>},
    {"LOGICAL_OR", binary<BinaryKind::Or>},
    {"MAXIMUM", on_quantized<BinaryKind::Max>},
    {"MINIMUM", on_quantized<BinaryKind::Min>},
    {"MUL", multiply},
    {"NOT_EQUAL", compare<BinaryKind::Equal, true>},
    {"POW", binary<BinaryKind::Pow>},
    {"RANGE", range},
    {"RIGHT_SHIFT", on_quantized<BinaryKind::ShiftRight>},
    {"SELECT", select},
    {"SELECT_V2", select_v2},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"SUB", fused<BinaryKind::Sub>},
};

}  // namespace

Family arithmetic_operators() { return operators; }

}  // namespace plumb::tflite
