#include <numbers>

#include "core/dtype.h"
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

Results squared_difference(const TfliteNode& node) {
  const Expr difference = node.real(0) - node.real(1);
  return difference * difference;
}

Results floor_div(const TfliteNode& node) {
  const Expr a = node.real(0);
  const Expr b = node.real(1);
  return is_float(a.dtype()) ? (a / b).unary(UnaryKind::Floor) : (a - a % b) / b;
}

Results atan2(const TfliteNode& node) {
  const Expr y = node.real(0);
  const Expr x = node.real(1);
  const Expr angle = where(equal(y, 0), y, (y / x).unary(UnaryKind::Atan));
  const Expr turn = where(y < 0, y.number(-std::numbers::pi), y.number(std::numbers::pi));
  return where(x < 0, angle + turn, angle);
}

Results select_v2(const TfliteNode& node) {
  return where(node.input(0), in_result_levels(node, 1), in_result_levels(node, 2));
}

/// A vector of conditions picks whole rows.
Results select(const TfliteNode& node) {
  if (node.rank(0) != 1 || node.rank(1) <= 1) return select_v2(node);
  return where(node.input(0).with_trailing_axes(node.rank(1) - 1), node.input(1), node.input(2));
}

Results cast(const TfliteNode& node) { return node.input(0).cast(node.result().dtype()); }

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
    {"MUL", fused<BinaryKind::Mul>},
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
