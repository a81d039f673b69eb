#include <cmath>

#include "compiler/importers/torch/operator_table.h"

namespace plumb::torch {
namespace {

Results relu6(Call& call) { return call.self().unary(UnaryKind::Clip, 0, 6); }

Results hardtanh(Call& call) {
  return call.self().unary(UnaryKind::Clip, call.real("min_val", -1), call.real("max_val", 1));
}

Results leaky_relu(Call& call) { return call.self().unary(UnaryKind::LeakyRelu, call.real("negative_slope", 0.01)); }

Expr elu_of(Expr x, double alpha, double scale, double input_scale) {
  supported_if(input_scale > 0, "the scale of the input must be positive");
  return scaled(x, input_scale).unary(UnaryKind::Elu, alpha * input_scale, scale / input_scale);
}

Results elu(Call& call) {
  return elu_of(call.self(), call.real("alpha", 1), call.real("scale", 1), call.real("input_scale", 1));
}

Results selu(Call& call) { return elu_of(call.self(), 1.6732632423543772, 1.0507009873554805, 1); }
Results celu(Call& call) { return elu_of(call.self(), call.real("alpha", 1), 1, 1 / call.real("alpha", 1)); }

Results gelu(Call& call) {
  return call.self().unary(call.text("approximate") == "tanh" ? UnaryKind::GeluTanh : UnaryKind::Gelu);
}

Results mish(Call& call) { return call.self() * call.self().unary(UnaryKind::Softplus).unary(UnaryKind::Tanh); }
Results hardsigmoid(Call& call) { return call.self().unary(UnaryKind::HardSigmoid, 1.0 / 6, 0.5); }
Results hardswish(Call& call) { return call.self().unary(UnaryKind::HardSwish, 1.0 / 6, 0.5); }

Results softplus(Call& call) {
  const double beta = call.real("beta", 1);
  const double threshold = call.real("threshold", 20);
  const Expr x = scaled(call.self(), beta);
  const Expr smooth = scaled(x.unary(UnaryKind::Softplus), 1 / beta);
  // From 20 on, softplus is the identity in float32 anyway.
  return threshold >= 20 ? smooth : where(x > threshold, call.self(), smooth);
}

Results log_sigmoid(Call& call) {
  return call.self().unary(UnaryKind::Neg).unary(UnaryKind::Softplus).unary(UnaryKind::Neg);
}

Results prelu(Call& call) {
  const Expr x = call.self();
  const Expr slopes = call.operand("weight");
  if (slopes.known_size() == 1) return x.binary(BinaryKind::PRelu, slopes.as_scalar());
  return x.binary(BinaryKind::PRelu, slopes.with_trailing_axes(x.rank() - 2));
}

Results glu(Call& call) {
  const Exprs halves = call.self().split(call.axis("dim", -1), 2);
  return halves[0] * halves[1].unary(UnaryKind::Sigmoid);
}

Results threshold(Call& call) {
  return where(call.self() <= call.operand("threshold"), call.operand("value"), call.self());
}

Results hardshrink(Call& call) {
  return where(call.self().unary(UnaryKind::Abs) <= call.real("lambd", 0.5), call.scalar(0), call.self());
}

Results softshrink(Call& call) {
  const double bound = call.real("lambd", 0.5);
  return call.self() - call.self().unary(UnaryKind::Clip, -bound, bound);
}

Results clamp(Call& call) {
  Expr x = input_of(call);
  const Expr low = call.optional("min");
  const Expr high = call.optional("max");
  const auto number = [](Expr bound, double fallback) {
    return !bound ? fallback : bound.rank() == 0 ? bound.known_scalar() : std::nullopt;
  };
  const std::optional<double> lowest = number(low, -HUGE_VAL);
  const std::optional<double> highest = number(high, HUGE_VAL);
  if (is_float(x.dtype()) && lowest && highest) return x.unary(UnaryKind::Clip, *lowest, *highest);
  if (low) x = maximum(x, low);
  return high ? minimum(x, high) : x;
}

Results dropout(Call& call) {
  const bool drops = call.real("p") > 0;
  supported_if(!call.flag("train") || !drops, "it drops values at random; call model.eval() before the export");
  return call.self();
}

Results rrelu(Call& call) {
  call.ignore({"noise"});
  supported_if(!call.flag("training"), "its slopes are random; call model.eval() before the export");
  return call.self().unary(UnaryKind::LeakyRelu, (call.real("lower", 1.0 / 8) + call.real("upper", 1.0 / 3)) / 2);
}

constexpr SourceOperator operators[] = {
    {"aten.alpha_dropout", dropout, Memory::Same},
    {"aten.celu", celu},
    {"aten.clamp", clamp},
    {"aten.clamp_max", clamp},
    {"aten.clamp_min", clamp},
    {"aten.clip", clamp},
    {"aten.dropout", dropout, Memory::Same},
    {"aten.elu", elu},
    {"aten.feature_alpha_dropout", dropout, Memory::Same},
    {"aten.feature_dropout", dropout, Memory::Same},
    {"aten.gelu", gelu},
    {"aten.glu", glu},
    {"aten.hardshrink", hardshrink},
    {"aten.hardsigmoid", hardsigmoid},
    {"aten.hardswish", hardswish},
    {"aten.hardtanh", hardtanh},
    {"aten.leaky_relu", leaky_relu},
    {"aten.log_sigmoid", log_sigmoid},
    {"aten.mish", mish},
    {"aten.native_dropout", dropout},
    {"aten.prelu", prelu},
    {"aten.relu", unary<UnaryKind::Relu>},
    {"aten.relu6", relu6},
    {"aten.rrelu", rrelu},
    {"aten.rrelu_with_noise_functional", rrelu},
    {"aten.selu", selu},
    {"aten.sigmoid", unary<UnaryKind::Sigmoid>},
    {"aten.silu", unary<UnaryKind::Silu>},
    {"aten.softplus", softplus},
    {"aten.softshrink", softshrink},
    {"aten.special_expit", unary<UnaryKind::Sigmoid>},
    {"aten.tanh", unary<UnaryKind::Tanh>},
    {"aten.threshold", threshold},
};

}  // namespace

Family activation_operators() { return operators; }

}  // namespace plumb::torch
