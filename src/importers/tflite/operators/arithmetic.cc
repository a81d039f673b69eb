#include <algorithm>

#include "core/dtype.h"
#include "importers/complex.h"
#include "importers/formulas.h"
#include "importers/tflite/fixed_point.h"
#include "importers/tflite/operator_table.h"
#include "importers/tflite/quantization.h"
#include "ops/generate.h"
#include "ops/quantized.h"

namespace plumb::tflite {
namespace {

template <BinaryKind kind>
Results binary(const TfliteNode& node) {
  return node.real(0).binary(kind, node.real(1));
}

template <BinaryKind kind>
Results fused(const TfliteNode& node) {
  enum { FusedActivation };
  const Activation activation = activation_of(node, FusedActivation);
  if (kind == BinaryKind::Div || !works_on_bytes(node, 2)) {
    return activated(node.real(0).binary(kind, node.real(1)), activation);
  }
  const QuantizedBinary op{kind, quantization_of(node.tensor(0)), quantization_of(node.tensor(1)),
                           quantized_result(node, activation)};
  return node.input(0).apply(op, {node.input(1)});
}

bool is_complex(const TensorDef& tensor) { return tensor.element.kind == ElementType::Kind::Complex; }

Results multiply(const TfliteNode& node) {
  if (!is_complex(node.result())) return fused<BinaryKind::Mul>(node);
  return (Complex::unpack(node.input(0)) * Complex::unpack(node.input(1))).packed();
}

/// TFLite compares the levels, whatever they stand for.
template <BinaryKind kind>
Results on_levels(const TfliteNode& node) {
  return node.input(0).binary(kind, node.input(1));
}

Results add_n(const TfliteNode& node) {
  Expr sum = node.real(0);
  for (size_t i = 1; i < node.input_count(); ++i) sum = sum + node.real(i);
  return sum;
}

Results not_equal(const TfliteNode& node) { return equal(node.real(0), node.real(1)).unary(UnaryKind::Not); }

/// Both operands go to one finer scale first, and are rounded there.
Expr squared_difference_of_levels(const TfliteNode& node) {
  constexpr int finer = 1 << 7;
  const double common = 2 * std::max(quantization_of(node.tensor(0)).scale, quantization_of(node.tensor(1)).scale);
  const auto rescaled = [&](size_t i) {
    const LevelScale from = quantization_of(node.tensor(i));
    const Expr x = node.input(i);
    const Expr steps = x.constant(all_levels(x.dtype())).cast(DType::Int64) - from.zero_point;
    return x.apply(Lookup{}, {times_multipliers(steps * finer, {from.scale / common})});
  };
  const Expr difference = rescaled(0) - rescaled(1);
  return requantized(difference * difference, common * common / (finer * finer), quantized_result(node));
}

Results squared_difference(const TfliteNode& node) {
  if (works_on_bytes(node, 2)) return squared_difference_of_levels(node);
  const Expr difference = node.real(0) - node.real(1);
  return difference * difference;
}

Results floor_div(const TfliteNode& node) {
  const Expr a = node.real(0);
  const Expr b = node.real(1);
  return is_float(a.dtype()) ? (a / b).unary(UnaryKind::Floor) : (a - a % b) / b;
}

Results atan2(const TfliteNode& node) { return angle_of(node.real(0), node.real(1)); }

Results select_v2(const TfliteNode& node) {
  return where(node.input(0), in_result_levels(node, 1), in_result_levels(node, 2));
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
    {"BITWISE_XOR", on_levels<BinaryKind::Xor>},
    {"CAST", cast},
    {"DIV", fused<BinaryKind::Div>},
    {"EQUAL", binary<BinaryKind::Equal>},
    {"FLOOR_DIV", floor_div},
    {"FLOOR_MOD", binary<BinaryKind::Mod>},
    {"GREATER", binary<BinaryKind::Greater>},
    {"GREATER_EQUAL", binary<BinaryKind::GreaterEqual>},
    {"LESS", binary<BinaryKind::Less>},
    {"LESS_EQUAL", binary<BinaryKind::LessEqual>},
    {"LOGICAL_AND", binary<BinaryKind::And>},
    {"LOGICAL_OR", binary<BinaryKind::Or>},
    {"MAXIMUM", on_levels<BinaryKind::Max>},
    {"MINIMUM", on_levels<BinaryKind::Min>},
    {"MUL", multiply},
    {"NOT_EQUAL", not_equal},
    {"POW", binary<BinaryKind::Pow>},
    {"RANGE", range},
    {"RIGHT_SHIFT", on_levels<BinaryKind::ShiftRight>},
    {"SELECT", select},
    {"SELECT_V2", select_v2},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"SUB", fused<BinaryKind::Sub>},
};

}  // namespace

Family arithmetic_operators() { return operators; }

}  // namespace plumb::tflite
