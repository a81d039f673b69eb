#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "compiler/importers/formulas.h"
#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/matmul.h"

namespace plumb::torch {
namespace {

using Kind = Argument::Kind;

int category(DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

/// PyTorch's promotion. Within a category, a tensor with axes outranks one without, and that a Python number.
DType common_type(Call& call, const Argument& a, const Argument& b) {
  const auto standing = [&](const Argument& argument) {
    const Expr value = call.scope().value(argument);
    const int weight = argument.kind != Kind::Tensor ? 0 : value.rank() == 0 ? 1 : 2;
    return std::tuple(category(value.dtype()), weight, size_of(value.dtype()), value.dtype());
  };
  const auto [low, high] = std::minmax({standing(a), standing(b)});
  const DType winner = std::get<DType>(high);
  const DType loser = std::get<DType>(low);
  if (std::get<1>(high) == 0 && std::get<1>(low) > 0 && is_float(winner)) return DType::Float32;
  const bool is_tie = category(winner) == category(loser) && std::get<1>(high) == std::get<1>(low);
  if (!is_tie || winner == loser || size_of(winner) != size_of(loser)) return winner;
  return is_float(winner) ? DType::Float32 : DType::Int64;
}

/// The first two arguments, whatever their names.
std::pair<Expr, Expr> operands(Call& call, DType dtype) {
  // A Python number keeps its precision beside 16-bit floats, where it may not even fit.
  const bool has_number = call.positional(0).kind != Kind::Tensor || call.positional(1).kind != Kind::Tensor;
  if (has_number && is_float(dtype) && size_of(dtype) == 2) dtype = DType::Float32;
  const Expr a = call.self().cast(dtype);
  return {a, call.scope().value(call.positional(1)).cast(dtype)};
}

template <BinaryKind kind>
Results binary(Call& call) {
  auto [a, b] = operands(call, call.dtype());
  if (call.has("alpha") && call.value("alpha").known_scalar() != 1) b = b * call.value("alpha").cast(b.dtype());
  if (a.dtype() == DType::Bool && (kind == BinaryKind::Add || kind == BinaryKind::Max)) return a | b;
  if (a.dtype() == DType::Bool && (kind == BinaryKind::Mul || kind == BinaryKind::Min)) return a & b;
  return a.binary(kind, b);
}

template <BinaryKind kind, bool negated = false>
Results compare(Call& call) {
  auto [a, b] = operands(call, common_type(call, call.positional(0), call.positional(1)));
  if (a.dtype() == DType::Bool && kind != BinaryKind::Equal) {
    a = a.cast(DType::Int32);
    b = b.cast(DType::Int32);
  }
  return negated ? a.binary(kind, b).unary(UnaryKind::Not) : a.binary(kind, b);
}

template <BinaryKind kind>
Results logical(Call& call) {
  const auto [a, b] = operands(call, DType::Bool);
  return a.binary(kind, b);
}

Results logical_not(Call& call) { return call.self().cast(DType::Bool).unary(UnaryKind::Not); }

Results rsub(Call& call) {
  const auto [a, b] = operands(call, call.dtype());
  return b - scaled(a, call.real("alpha", 1));
}

Expr truncated(Expr x) {
  return is_float(x.dtype()) ? where(x < 0, x.unary(UnaryKind::Ceil), x.unary(UnaryKind::Floor)) : x;
}

Results floor_divide(Call& call) {
  const auto [a, b] = operands(call, call.dtype());
  return floor_quotient(a.widened(), b.widened());
}

Results remainder(Call& call) {
  const auto [a, b] = operands(call, call.dtype());
  return floor_remainder(a, b);
}

Results divide(Call& call) {
  const std::string_view rounding = call.text("rounding_mode");
  if (rounding == "floor") return floor_divide(call);
  const auto [a, b] = operands(call, call.dtype());
  return rounding == "trunc" ? truncated(a / b) : a / b;
}

Results copysign(Call& call) {
  const auto [size, model] = operands(call, call.dtype());
  return size.unary(UnaryKind::Abs) * where(has_minus_sign(model), size.number(-1), size.number(1));
}

template <UnaryKind kind>
Results rounding(Call& call) {
  const Expr x = call.self();
  const auto decimals = static_cast<double>(call.integer("decimals", 0));
  if (!is_float(x.dtype())) return x;
  if (decimals == 0) return x.unary(kind);
  const double factor = std::pow(10.0, std::abs(decimals));
  return decimals > 0 ? (x.widened() * factor).unary(kind) / factor : (x.widened() / factor).unary(kind) * factor;
}

Results trunc(Call& call) { return truncated(call.self()); }
Results frac(Call& call) { return call.self() - truncated(call.self()); }
Results square(Call& call) { return input_of(call) * input_of(call); }
Results rsqrt(Call& call) { return input_of(call).unary(UnaryKind::Sqrt).unary(UnaryKind::Reciprocal); }

/// PyTorch gives 0 for NaN.
Results sign(Call& call) {
  const Expr x = call.self();
  if (!is_float(x.dtype())) return x.dtype() == DType::Bool ? x : x.unary(UnaryKind::Sign);
  return where(x.unary(UnaryKind::IsNan), x.number(0), x.unary(UnaryKind::Sign));
}

Expr as_float(Expr x) { return is_float(x.dtype()) ? x : x.cast(DType::Float32); }
Results isnan(Call& call) { return as_float(call.self()).unary(UnaryKind::IsNan); }
Results isinf(Call& call) { return equal(as_float(call.self()).unary(UnaryKind::Abs), HUGE_VAL); }
Results isfinite(Call& call) { return as_float(call.self()).unary(UnaryKind::Abs) < HUGE_VAL; }

Results nan_to_num(Call& call) {
  const Expr x = call.self();
  const double largest = x.dtype() == DType::Float16    ? 65504
                         : x.dtype() == DType::BFloat16 ? 0x1.FEp127
                         : x.dtype() == DType::Float32  ? FLT_MAX
                                                        : DBL_MAX;
  const Expr for_nan = x.number(call.real("nan", 0));
  const Expr highest = x.number(call.real("posinf", largest));
  const Expr lowest = x.number(call.real("neginf", -largest));
  if (!is_float(x.dtype())) return x;
  return where(x.unary(UnaryKind::IsNan), for_nan,
               where(equal(x, HUGE_VAL), highest, where(equal(x, -HUGE_VAL), lowest, x)));
}

/// Core ATen spells attention's softmax as where(the whole row is -inf, 0, softmax(row)). Returns that row.
const Argument* guarded_scores(Call& call) {
  const auto made_by = [&](const FxNode* user, std::string_view key, std::string_view target) -> const FxNode* {
    const Argument* argument = user == nullptr ? nullptr : user->input(key);
    const FxNode* node = argument == nullptr ? nullptr : call.scope().producer(*argument);
    return node != nullptr && node->target == target && node->input("self") != nullptr ? node : nullptr;
  };
  const auto holds = [](const FxNode* node, std::string_view key, double number) {
    return node != nullptr && node->input(key) != nullptr && !node->input(key)->is_named() &&
           node->input(key)->real == number;
  };
  const FxNode* softmax = made_by(&call.node(), "other", "aten._softmax.default");
  const FxNode* any = made_by(made_by(&call.node(), "condition", "aten.logical_not.default"), "self", "aten.any.dim");
  const FxNode* test = made_by(made_by(any, "self", "aten.logical_not.default"), "self", "aten.eq.Scalar");
  const bool matches = holds(softmax, "dim", -1) && holds(any, "dim", -1) && holds(any, "keepdim", 1) &&
                       holds(test, "other", -HUGE_VAL) &&
                       holds(made_by(&call.node(), "self", "aten.full_like.default"), "fill_value", 0);
  return matches && test->input("self")->text == softmax->input("self")->text ? test->input("self") : nullptr;
}

bool is_product(Expr x) {
  const Graph& graph = x.builder().graph();
  const Node* node = graph.producer(x.id());
  while (node != nullptr && node->op.name() == "Reshape") node = graph.producer(node->inputs[0]);
  return node != nullptr && node->op.as<MatMul>() != nullptr;
}

Results where_self(Call& call) {
  const Expr condition = call.value("condition").cast(DType::Bool);
  const Expr chosen = call.operand("self");
  const Expr other = call.operand("other");
  const Argument* scores = guarded_scores(call);
  if (scores == nullptr) return where(condition, chosen, other);
  // Without a mask no row is -inf. With one, this is the form of the guard that fuses into attention.
  if (is_product(call.scope().value(*scores))) return other;
  return where(other.unary(UnaryKind::IsNan), other.number(0), other);
}

Results masked_fill(Call& call) { return where(call.value("mask"), call.operand("value"), call.self()); }

/// From the nearer end, so that a weight of 1 gives that end exactly.
Results lerp(Call& call) {
  const Expr end = call.operand("end");
  const Expr weight = call.operand("weight");
  const Expr is_early = weight.unary(UnaryKind::Abs) < 0.5;
  const Expr share = where(is_early, weight, weight - 1) * (end - input_of(call));
  if (const std::optional<double> known = is_early.known_scalar()) return (*known != 0 ? input_of(call) : end) + share;
  return where(is_early, input_of(call), end) + share;
}

template <BinaryKind kind>
Results add_combined(Call& call) {
  return input_of(call) + scaled(call.operand("tensor1").binary(kind, call.operand("tensor2")), call.real("value", 1));
}

Results convert_number(Call& call) { return call.self(); }

Results choose_number(Call& call) {
  const Expr chosen = call.scope().value(call.positional(1)).cast(call.dtype());
  return where(call.self(), chosen, call.scope().value(call.positional(2)).cast(call.dtype()));
}

Results radians(Call& call) { return input_of(call) * (std::numbers::pi / 180); }
Results degrees(Call& call) { return input_of(call) * (180 / std::numbers::pi); }

template <int sign>
Results is_infinity(Call& call) {
  return equal(as_float(call.self()), sign * HUGE_VAL);
}

Results isclose(Call& call) {
  const auto [a, b] = operands(call, as_float(call.self()).dtype());
  const Expr gap = (a - b).unary(UnaryKind::Abs);
  const Expr allowed = b.unary(UnaryKind::Abs) * call.real("rtol", 1e-5) + call.real("atol", 1e-8);
  const Expr close = equal(a, b) | ((gap <= allowed) & (gap < HUGE_VAL));
  return call.flag("equal_nan") ? close | (a.unary(UnaryKind::IsNan) & b.unary(UnaryKind::IsNan)) : close;
}

/// A NaN loses to any number.
template <BinaryKind kind>
Results among_numbers(Call& call) {
  const auto [a, b] = operands(call, call.dtype());
  return where(equal(a, a), a, b).binary(kind, where(equal(b, b), b, a));
}

constexpr SourceOperator operators[] = {
    {"_operator.add", binary<BinaryKind::Add>},
    {"_operator.and_", binary<BinaryKind::And>},
    {"_operator.eq", compare<BinaryKind::Equal>},
    {"_operator.floordiv", floor_divide},
    {"_operator.ge", compare<BinaryKind::GreaterEqual>},
    {"_operator.gt", compare<BinaryKind::Greater>},
    {"_operator.le", compare<BinaryKind::LessEqual>},
    {"_operator.lshift", binary<BinaryKind::ShiftLeft>},
    {"_operator.lt", compare<BinaryKind::Less>},
    {"_operator.mod", binary<BinaryKind::Mod>},
    {"_operator.mul", binary<BinaryKind::Mul>},
    {"_operator.ne", compare<BinaryKind::Equal, true>},
    {"_operator.neg", unary<UnaryKind::Neg>},
    {"_operator.or_", binary<BinaryKind::Or>},
    {"_operator.pos", convert_number},
    {"_operator.pow", binary<BinaryKind::Pow>},
    {"_operator.rshift", binary<BinaryKind::ShiftRight>},
    {"_operator.sub", binary<BinaryKind::Sub>},
    {"_operator.truediv", divide},
    {"aten.__and__", binary<BinaryKind::And>},
    {"aten.__lshift__", binary<BinaryKind::ShiftLeft>},
    {"aten.__or__", binary<BinaryKind::Or>},
    {"aten.__rshift__", binary<BinaryKind::ShiftRight>},
    {"aten.__xor__", binary<BinaryKind::Xor>},
    {"aten.abs", unary<UnaryKind::Abs>},
    {"aten.absolute", unary<UnaryKind::Abs>},
    {"aten.acos", unary<UnaryKind::Acos>},
    {"aten.acosh", unary<UnaryKind::Acosh>},
    {"aten.add", binary<BinaryKind::Add>},
    {"aten.addcdiv", add_combined<BinaryKind::Div>},
    {"aten.addcmul", add_combined<BinaryKind::Mul>},
    {"aten.arccos", unary<UnaryKind::Acos>},
    {"aten.arcsin", unary<UnaryKind::Asin>},
    {"aten.arctan", unary<UnaryKind::Atan>},
    {"aten.arctanh", unary<UnaryKind::Atanh>},
    {"aten.asin", unary<UnaryKind::Asin>},
    {"aten.asinh", unary<UnaryKind::Asinh>},
    {"aten.atan", unary<UnaryKind::Atan>},
    {"aten.atanh", unary<UnaryKind::Atanh>},
    {"aten.bitwise_and", binary<BinaryKind::And>},
    {"aten.bitwise_left_shift", binary<BinaryKind::ShiftLeft>},
    {"aten.bitwise_not", unary<UnaryKind::Not>},
    {"aten.bitwise_or", binary<BinaryKind::Or>},
    {"aten.bitwise_right_shift", binary<BinaryKind::ShiftRight>},
    {"aten.bitwise_xor", binary<BinaryKind::Xor>},
    {"aten.ceil", rounding<UnaryKind::Ceil>},
    {"aten.copysign", copysign},
    {"aten.cos", unary<UnaryKind::Cos>},
    {"aten.cosh", unary<UnaryKind::Cosh>},
    {"aten.deg2rad", radians},
    {"aten.div", divide},
    {"aten.divide", divide},
    {"aten.eq", compare<BinaryKind::Equal>},
    {"aten.erf", unary<UnaryKind::Erf>},
    {"aten.exp", unary<UnaryKind::Exp>},
    {"aten.fix", trunc},
    {"aten.float_power", binary<BinaryKind::Pow>},
    {"aten.floor", rounding<UnaryKind::Floor>},
    {"aten.floor_divide", floor_divide},
    {"aten.fmax", among_numbers<BinaryKind::Max>},
    {"aten.fmin", among_numbers<BinaryKind::Min>},
    {"aten.fmod", binary<BinaryKind::FMod>},
    {"aten.frac", frac},
    {"aten.ge", compare<BinaryKind::GreaterEqual>},
    {"aten.greater", compare<BinaryKind::Greater>},
    {"aten.greater_equal", compare<BinaryKind::GreaterEqual>},
    {"aten.gt", compare<BinaryKind::Greater>},
    {"aten.isclose", isclose},
    {"aten.isfinite", isfinite},
    {"aten.isinf", isinf},
    {"aten.isnan", isnan},
    {"aten.isneginf", is_infinity<-1>},
    {"aten.isposinf", is_infinity<1>},
    {"aten.le", compare<BinaryKind::LessEqual>},
    {"aten.lerp", lerp},
    {"aten.less", compare<BinaryKind::Less>},
    {"aten.less_equal", compare<BinaryKind::LessEqual>},
    {"aten.log", unary<UnaryKind::Log>},
    {"aten.logical_and", logical<BinaryKind::And>},
    {"aten.logical_not", logical_not},
    {"aten.logical_or", logical<BinaryKind::Or>},
    {"aten.logical_xor", logical<BinaryKind::Xor>},
    {"aten.lt", compare<BinaryKind::Less>},
    {"aten.masked_fill", masked_fill},
    {"aten.max.other", binary<BinaryKind::Max>},
    {"aten.maximum", binary<BinaryKind::Max>},
    {"aten.min.other", binary<BinaryKind::Min>},
    {"aten.minimum", binary<BinaryKind::Min>},
    {"aten.mul", binary<BinaryKind::Mul>},
    {"aten.multiply", binary<BinaryKind::Mul>},
    {"aten.nan_to_num", nan_to_num},
    {"aten.ne", compare<BinaryKind::Equal, true>},
    {"aten.neg", unary<UnaryKind::Neg>},
    {"aten.negative", unary<UnaryKind::Neg>},
    {"aten.not_equal", compare<BinaryKind::Equal, true>},
    {"aten.pow", binary<BinaryKind::Pow>},
    {"aten.rad2deg", degrees},
    {"aten.reciprocal", unary<UnaryKind::Reciprocal>},
    {"aten.remainder", remainder},
    {"aten.round", rounding<UnaryKind::Round>},
    {"aten.rsqrt", rsqrt},
    {"aten.rsub", rsub},
    {"aten.sgn", sign},
    {"aten.sign", sign},
    {"aten.sin", unary<UnaryKind::Sin>},
    {"aten.sinh", unary<UnaryKind::Sinh>},
    {"aten.special_erf", unary<UnaryKind::Erf>},
    {"aten.sqrt", unary<UnaryKind::Sqrt>},
    {"aten.square", square},
    {"aten.sub", binary<BinaryKind::Sub>},
    {"aten.subtract", binary<BinaryKind::Sub>},
    {"aten.tan", unary<UnaryKind::Tan>},
    {"aten.true_divide", divide},
    {"aten.trunc", trunc},
    {"aten.where", where_self},
    {"math.ceil", rounding<UnaryKind::Ceil>},
    {"math.floor", rounding<UnaryKind::Floor>},
    {"math.trunc", convert_number},
    {"torch._sym_sqrt", unary<UnaryKind::Sqrt>},
    {"torch.sym_float", convert_number},
    {"torch.sym_int", convert_number},
    {"torch.sym_ite", choose_number},
    {"torch.sym_max", binary<BinaryKind::Max>},
    {"torch.sym_min", binary<BinaryKind::Min>},
    {"torch.sym_not", logical_not},
    {"torch.sym_sqrt", unary<UnaryKind::Sqrt>},
};

}  // namespace

Family arithmetic_operators() { return operators; }

}  // namespace plumb::torch
