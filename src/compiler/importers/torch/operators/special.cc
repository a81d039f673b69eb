// Functions of real numbers that no core operator computes. The formulas keep the digits of small results and tails,
// and stay exact where PyTorch's kernels are.

#include <cmath>
#include <numbers>

#include "compiler/importers/formulas.h"
#include "compiler/importers/torch/operator_table.h"

namespace plumb::torch {
namespace {

Expr argument(Call& call, size_t i) { return call.scope().value(call.positional(i)).cast(call.dtype()).widened(); }
Expr magnitude(Expr x) { return x.unary(UnaryKind::Abs); }

Results atan2(Call& call) {
  const Expr y = argument(call, 0);
  return angle_of(y, argument(call, 1));
}

Results hypot(Call& call) {
  const Expr a = magnitude(argument(call, 0));
  const Expr b = magnitude(argument(call, 1));
  // A power of two keeps the squares in range, and changes no digit.
  const double far = a.dtype() == DType::Float64 ? 0x1p400 : 0x1p40;
  const double step = a.dtype() == DType::Float64 ? 0x1p600 : 0x1p90;
  const Expr larger = maximum(a, b);
  const Expr unit = where(larger > far, a.number(step), where(larger < 1 / far, a.number(1 / step), a.number(1)));
  const auto squared = [&](Expr side) {
    side = side / unit;
    return side * side;
  };
  const Expr first = squared(a);
  const Expr length = (first + squared(b)).unary(UnaryKind::Sqrt) * unit;
  return where(equal(a, HUGE_VAL), a, where(equal(b, HUGE_VAL), b, length));
}

Results logaddexp(Call& call) {
  const Expr a = argument(call, 0);
  const Expr b = argument(call, 1);
  // Equal infinities have no difference.
  const Expr gap = where(equal(a, b), a.number(0), minimum(a, b) - maximum(a, b));
  return maximum(a, b) + gap.unary(UnaryKind::Softplus);
}

Results xlogy(Call& call) {
  const Expr x = argument(call, 0);
  const Expr y = argument(call, 1);
  return where(equal(x, 0) & equal(y, y), x.number(0), x * y.unary(UnaryKind::Log));
}

Results sinc(Call& call) {
  const Expr x = input_of(call).widened() * std::numbers::pi;
  return where(equal(x, 0), x.number(1), x.unary(UnaryKind::Sin) / x);
}

Results exp2(Call& call) { return power(2, input_of(call)); }

/// The nearest whole power is taken out first, so its logarithm is exact.
template <int base>
Results logarithm(Call& call) {
  const Expr x = input_of(call).widened();
  const auto rough = [](Expr value) { return value.unary(UnaryKind::Log) * (1 / std::log(base)); };
  const double most = std::floor((x.dtype() == DType::Float64 ? 1022 : 126) / std::log2(base));
  const Expr whole = rough(x).unary(UnaryKind::Round).unary(UnaryKind::Clip, -most, most);
  return whole + rough(x / power(base, whole));
}

/// erfc(z) for z >= 0, as exp(-z^2) times a polynomial in 1 / (1 + z / 2). The coefficients are a least-squares fit,
/// with a relative error of 2e-7 wherever the result is a normal float32.
Expr float32_tail(Expr z) {
  const Expr t = 2 / (z + 2);
  Expr sum = t * -0.0623340149;
  for (const double coefficient :
       {0.299228222, -0.51491037, 0.306794897, -0.0444090991, 0.209389524, 0.241607659, 0.282555537, 0.282077464}) {
    sum = (sum + coefficient) * t;
  }
  return sum * (z * z).unary(UnaryKind::Neg).unary(UnaryKind::Exp);
}

/// In float64, every backend computes GELU(u) as u * erfc(-u / sqrt(2)) / 2.
Expr float64_tail(Expr z) {
  const Expr u = minimum(z, 30) * -std::numbers::sqrt2;
  return u.unary(UnaryKind::Gelu) / (u / 2);
}

Results erfc(Call& call) {
  const Expr x = input_of(call).widened();
  const Expr tail = x.dtype() == DType::Float64 ? float64_tail(x) : float32_tail(x);
  return where(x > 0.5, tail, 1 - x.unary(UnaryKind::Erf));
}

// Through tanh and atanh, these two stay exact near 0.
Results expm1(Call& call) {
  const Expr x = input_of(call).widened();
  return (x * 0.5).unary(UnaryKind::Tanh) * (x.unary(UnaryKind::Exp) + 1);
}

Results log1p(Call& call) {
  const Expr x = input_of(call).widened();
  return where(magnitude(x) < 0.5, (x / (x + 2)).unary(UnaryKind::Atanh) * 2, (x + 1).unary(UnaryKind::Log));
}

Results logit(Call& call) {
  Expr x = input_of(call).widened();
  if (call.has("eps")) x = x.unary(UnaryKind::Clip, call.real("eps"), 1 - call.real("eps"));
  return (x / (1 - x)).unary(UnaryKind::Log);
}

constexpr SourceOperator operators[] = {
    {"aten.arctan2", atan2},     {"aten.atan2", atan2},         {"aten.erfc", erfc},           {"aten.exp2", exp2},
    {"aten.expm1", expm1},       {"aten.hypot", hypot},         {"aten.log10", logarithm<10>}, {"aten.log1p", log1p},
    {"aten.log2", logarithm<2>}, {"aten.logaddexp", logaddexp}, {"aten.logit", logit},         {"aten.sinc", sinc},
    {"aten.special_erfc", erfc}, {"aten.xlogy", xlogy},
};

}  // namespace

Family special_operators() { return operators; }

}  // namespace plumb::torch
