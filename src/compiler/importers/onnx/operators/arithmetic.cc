#include <algorithm>
#include <limits>

#include "compiler/importers/onnx/element_type.h"
#include "compiler/importers/onnx/operator_table.h"

namespace plumb::onnx {
namespace {

/// Before opset 7, `axis` says which axis of the first operand meets the first axis of the second.
Expr second_operand(OnnxNode& node) {
  const Expr b = node.input(1);
  if (node.opset() >= 7) return b;
  const int64_t axis = node.integer("axis", 0);
  if (!node.flag("broadcast") || !node.has_attribute("axis") || b.known_size() == 1) return b;
  const int rank = node.known_rank(node.input(0));
  const int64_t trailing = rank - normalize_axis(axis, rank) - node.known_rank(b);
  require(trailing >= 0, "{} does not fit {} from axis {} on", b.type(), node.input(0).type(), axis);
  return b.with_trailing_axes(trailing);
}

template <BinaryKind kind>
Results binary(OnnxNode& node) {
  return node.input(0).binary(kind, second_operand(node));
}

Expr fold(BinaryKind kind, const Exprs& terms) {
  require(!terms.empty(), "it has no inputs");
  Expr result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) result = result.binary(kind, terms[i]);
  return result;
}

template <BinaryKind kind>
Results variadic(OnnxNode& node) {
  return fold(kind, node.inputs());
}

Results mean(OnnxNode& node) {
  Exprs terms = node.inputs();
  for (Expr& term : terms) term = term.widened();
  return (fold(BinaryKind::Add, terms) / static_cast<int64_t>(terms.size())).cast(node.input(0).dtype());
}

Results mod(OnnxNode& node) {
  return node.input(0).binary(node.flag("fmod") ? BinaryKind::FMod : BinaryKind::Mod, node.input(1));
}

Results bit_shift(OnnxNode& node) {
  require(node.has_attribute("direction"), "attribute 'direction' is missing");
  const auto kind =
      node.choice<BinaryKind>("direction", {{"LEFT", BinaryKind::ShiftLeft}, {"RIGHT", BinaryKind::ShiftRight}});
  return node.input(0).binary(kind, node.input(1));
}

/// exp(x) - 1 = tanh(x / 2) * (exp(x) + 1), which does not cancel near 0.
Results expm1(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  const Expr exact = (x * 0.5).unary(UnaryKind::Tanh) * (x.unary(UnaryKind::Exp) + 1);
  return where(x.unary(UnaryKind::Abs) < 1e-17, x, exact).cast(node.input(0).dtype());
}

/// log(1 + x) = 2 * atanh(x / (x + 2)), which keeps the digits of a small x.
Results log1p(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  const Expr size = x.unary(UnaryKind::Abs);
  const Expr near_zero = where(size < 1e-17, x, (x / (x + 2)).unary(UnaryKind::Atanh) * 2);
  return where(size < 0.5, near_zero, (x + 1).unary(UnaryKind::Log)).cast(node.input(0).dtype());
}

Results is_inf(OnnxNode& node) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Expr x = node.input(0);
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative && positive) return equal(x.unary(UnaryKind::Abs), infinity);
  if (negative || positive) return equal(x, positive ? infinity : -infinity);
  return x > infinity;
}

Results convert_to(OnnxNode& node, DType to) {
  // These two concern only float8 results.
  node.ignore("saturate");
  node.ignore("round_mode");
  return node.widened_input(0).cast(to);
}

/// Before opset 6 a type goes by its name in TensorProto, and not by its code.
int64_t code_of_type(std::string_view name) {
  constexpr std::string_view names[] = {"UNDEFINED", "FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32",
                                        "INT64",     "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  const auto* found = std::find(std::begin(names), std::end(names), name);
  require(found != std::end(names), "'{}' is no element type", name);
  return found - std::begin(names);
}

Results cast(OnnxNode& node) {
  return convert_to(node, native_dtype(node.opset() < 6 ? code_of_type(node.text("to")) : node.integer("to")));
}

Results cast_like(OnnxNode& node) { return convert_to(node, node.input(1).dtype()); }
Results bit_cast(OnnxNode& node) { return node.apply(Cast{native_dtype(node.integer("to")), true}); }

Results bias_add(OnnxNode& node) { return node.input(0) + node.weight(1) + node.input(2); }

constexpr SourceOperator operators[] = {
    {"Abs", 1, unary<UnaryKind::Abs>},
    {"Acos", 7, unary<UnaryKind::Acos>},
    {"Acosh", 9, unary<UnaryKind::Acosh>},
    {"Add", 1, binary<BinaryKind::Add>},
    {"And", 1, binary<BinaryKind::And>},
    {"Asin", 7, unary<UnaryKind::Asin>},
    {"Asinh", 9, unary<UnaryKind::Asinh>},
    {"Atan", 7, unary<UnaryKind::Atan>},
    {"Atanh", 9, unary<UnaryKind::Atanh>},
    {"BitCast", 26, bit_cast},
    {"BitShift", 11, bit_shift},
    {"BitwiseAnd", 18, binary<BinaryKind::And>},
    {"BitwiseNot", 18, unary<UnaryKind::Not>},
    {"BitwiseOr", 18, binary<BinaryKind::Or>},
    {"BitwiseXor", 18, binary<BinaryKind::Xor>},
    {"Cast", 1, cast},
    {"CastLike", 15, cast_like},
    {"Ceil", 1, unary<UnaryKind::Ceil>},
    {"Cos", 7, unary<UnaryKind::Cos>},
    {"Cosh", 9, unary<UnaryKind::Cosh>},
    {"Div", 1, binary<BinaryKind::Div>},
    {"Equal", 1, binary<BinaryKind::Equal>},
    {"Erf", 9, unary<UnaryKind::Erf>},
    {"Exp", 1, unary<UnaryKind::Exp>},
    {"Expm1", 29, expm1},
    {"Floor", 1, unary<UnaryKind::Floor>},
    {"Greater", 1, binary<BinaryKind::Greater>},
    {"GreaterOrEqual", 12, binary<BinaryKind::GreaterEqual>},
    {"IsInf", 10, is_inf},
    {"IsNaN", 9, unary<UnaryKind::IsNan>},
    {"Less", 1, binary<BinaryKind::Less>},
    {"LessOrEqual", 12, binary<BinaryKind::LessEqual>},
    {"Log", 1, unary<UnaryKind::Log>},
    {"Log1p", 29, log1p},
    {"Max", 1, variadic<BinaryKind::Max>},
    {"Mean", 1, mean},
    {"Min", 1, variadic<BinaryKind::Min>},
    {"Mod", 10, mod},
    {"Mul", 1, binary<BinaryKind::Mul>},
    {"Neg", 1, unary<UnaryKind::Neg>},
    {"Not", 1, unary<UnaryKind::Not>},
    {"Or", 1, binary<BinaryKind::Or>},
    {"Pow", 1, binary<BinaryKind::Pow>},
    {"Reciprocal", 1, unary<UnaryKind::Reciprocal>},
    {"Round", 11, unary<UnaryKind::Round>},
    {"Sign", 9, unary<UnaryKind::Sign>},
    {"Sin", 7, unary<UnaryKind::Sin>},
    {"Sinh", 9, unary<UnaryKind::Sinh>},
    {"Sqrt", 1, unary<UnaryKind::Sqrt>},
    {"Sub", 1, binary<BinaryKind::Sub>},
    {"Sum", 1, variadic<BinaryKind::Add>},
    {"Tan", 7, unary<UnaryKind::Tan>},
    {"Where", 9, direct<Where>},
    {"Xor", 1, binary<BinaryKind::Xor>},
    {"com.microsoft.BiasAdd", 1, bias_add},
};

}  // namespace

Family arithmetic_operators() { return operators; }

}  // namespace plumb::onnx
