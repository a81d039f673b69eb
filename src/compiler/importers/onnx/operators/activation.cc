#include "compiler/importers/onnx/operators/activation.h"

#include <limits>

#include "compiler/importers/onnx/operator_table.h"

namespace plumb::onnx {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double selu_alpha = 1.67326319217681884765625;
constexpr double selu_gamma = 1.05070102214813232421875;

Results leaky_relu(OnnxNode& node) { return node.input(0).unary(UnaryKind::LeakyRelu, node.real("alpha", 0.01)); }
Results elu(OnnxNode& node) { return node.input(0).unary(UnaryKind::Elu, node.real("alpha", 1), 1); }

Results selu(OnnxNode& node) {
  const bool is_rounded = node.opset() < 6;
  return node.input(0).unary(UnaryKind::Elu, node.real("alpha", is_rounded ? 1.6732 : selu_alpha),
                             node.real("gamma", is_rounded ? 1.0507 : selu_gamma));
}

Results celu(OnnxNode& node) {
  const Expr x = node.input(0);
  const double alpha = node.real("alpha", 1);
  if (alpha == 1) return x.unary(UnaryKind::Elu, 1, 1);
  const Expr precise = x.widened();
  return where(precise > 0, precise, ((precise / alpha).unary(UnaryKind::Exp) - 1) * alpha).cast(x.dtype());
}

Results hard_sigmoid(OnnxNode& node) {
  return node.input(0).unary(UnaryKind::HardSigmoid, node.real("alpha", 0.2), node.real("beta", 0.5));
}

Results hard_swish(OnnxNode& node) { return node.input(0).unary(UnaryKind::HardSwish, 1.0 / 6, 0.5); }

Expr swish_of(Expr x, double alpha) {
  if (alpha == 1) return x.unary(UnaryKind::Silu);
  return (x.widened() * alpha).unary(UnaryKind::Sigmoid).cast(x.dtype()) * x;
}

Results swish(OnnxNode& node) { return swish_of(node.input(0), node.real("alpha", 1)); }
Results quick_gelu(OnnxNode& node) { return swish_of(node.input(0), node.real("alpha", 1.702)); }
Results swiglu(OnnxNode& node) { return swish_of(node.input(0), node.real("alpha", 1)) * node.input(1); }

UnaryKind gelu_kind(OnnxNode& node) {
  return node.choice<UnaryKind>("approximate", {{"none", UnaryKind::Gelu}, {"tanh", UnaryKind::GeluTanh}});
}

Results gelu(OnnxNode& node) { return node.input(0).unary(gelu_kind(node)); }

Results geglu(OnnxNode& node) {
  const Expr gate = node.input(0);
  return (gate.widened().unary(gelu_kind(node)) * node.input(1).widened()).cast(gate.dtype());
}

template <UnaryKind kind>
Results biased(OnnxNode& node) {
  return plus(node.input(0), node.weight(1)).unary(kind);
}

Results bias_split_gelu(OnnxNode& node) {
  const Exprs halves = (node.input(0) + node.weight(1)).split(-1, 2);
  return halves[0] * halves[1].unary(UnaryKind::Gelu);
}

Results mish(OnnxNode& node) {
  const Expr x = node.input(0);
  return x.widened().unary(UnaryKind::Softplus).unary(UnaryKind::Tanh).cast(x.dtype()) * x;
}

Results softsign(OnnxNode& node) {
  const Expr x = node.input(0);
  return x / (x.unary(UnaryKind::Abs) + 1);
}

Results thresholded_relu(OnnxNode& node) {
  const Expr x = node.input(0);
  return where(x.widened() > node.real("alpha", 1), x, x.number(0));
}

Results shrink(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr real = is_float(x.dtype()) ? x.widened() : x.cast(DType::Float64);
  const double bound = node.real("lambd", 0.5);
  const double bias = node.real("bias", 0);
  return where(real < -bound, real + bias, where(real > bound, real - bias, real.number(0))).cast(x.dtype());
}

Results prelu(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr slope = node.input(1);
  // Before opset 7 a list of slopes goes with the channels, and not with the last axis.
  const bool by_channel = node.opset() < 7 && slope.rank() == 1;
  return x.binary(BinaryKind::PRelu, by_channel ? slope.with_trailing_axes(x.axis_count(2)) : slope);
}

Results clip(OnnxNode& node) {
  Expr x = node.input(0);
  if (node.opset() < 11) {
    constexpr double largest = std::numeric_limits<float>::max();
    return x.unary(UnaryKind::Clip, node.real("min", -largest), node.real("max", largest));
  }
  const Expr low = node.optional(1);
  const Expr high = node.optional(2);
  const std::optional<double> known_low = low ? low.known_scalar() : -infinity;
  const std::optional<double> known_high = high ? high.known_scalar() : infinity;
  if (is_float(x.dtype()) && known_low && known_high) return x.unary(UnaryKind::Clip, *known_low, *known_high);
  if (low) x = maximum(x, low.as_scalar());
  return high ? minimum(x, high.as_scalar()) : x;
}

Results affine(OnnxNode& node) { return node.input(0) * node.real("alpha", 1) + node.real("beta", 0); }

Results scaled_tanh(OnnxNode& node) {
  return (node.input(0) * node.real("beta", 1)).unary(UnaryKind::Tanh) * node.real("alpha", 1);
}

Results parametric_softplus(OnnxNode& node) {
  return (node.input(0) * node.real("beta", 1)).unary(UnaryKind::Softplus) * node.real("alpha", 1);
}

constexpr SourceOperator operators[] = {
    {"Affine", 1, affine},
    {"Celu", 12, celu},
    {"Clip", 1, clip},
    {"Elu", 1, elu},
    {"GeGLU", 29, geglu},
    {"Gelu", 20, gelu},
    {"HardSigmoid", 1, hard_sigmoid},
    {"HardSwish", 14, hard_swish},
    {"LeakyRelu", 1, leaky_relu},
    {"Mish", 18, mish},
    {"PRelu", 1, prelu},
    {"ParametricSoftplus", 1, parametric_softplus},
    {"Relu", 1, unary<UnaryKind::Relu>},
    {"ScaledTanh", 1, scaled_tanh},
    {"Selu", 1, selu},
    {"Shrink", 9, shrink},
    {"Sigmoid", 1, unary<UnaryKind::Sigmoid>},
    {"Softplus", 1, unary<UnaryKind::Softplus>},
    {"Softsign", 1, softsign},
    {"SwiGLU", 28, swiglu},
    {"Swish", 24, swish},
    {"Tanh", 1, unary<UnaryKind::Tanh>},
    {"ThresholdedRelu", 1, thresholded_relu},
    {"com.microsoft.BiasGelu", 1, biased<UnaryKind::Gelu>},
    {"com.microsoft.BiasSplitGelu", 1, bias_split_gelu},
    {"com.microsoft.FastGelu", 1, biased<UnaryKind::GeluTanh>},
    {"com.microsoft.Gelu", 1, unary<UnaryKind::Gelu>},
    {"com.microsoft.QuickGelu", 1, quick_gelu},
};

}  // namespace

Expr fused_activation(Expr x, std::string_view name, std::span<const float> parameters) {
  const auto parameter = [&](size_t i) {
    require(i < parameters.size(), "the fused {} lacks a parameter", name);
    return parameters[i];
  };
  if (name.empty()) return x;
  if (name == "Relu") return x.unary(UnaryKind::Relu);
  if (name == "Tanh") return x.unary(UnaryKind::Tanh);
  if (name == "Sigmoid") return x.unary(UnaryKind::Sigmoid);
  if (name == "Softplus") return x.unary(UnaryKind::Softplus);
  if (name == "Softsign") return x / (x.unary(UnaryKind::Abs) + 1);
  if (name == "HardSwish") return x.unary(UnaryKind::HardSwish, 1.0 / 6, 0.5);
  if (name == "LeakyRelu") return x.unary(UnaryKind::LeakyRelu, parameter(0));
  if (name == "ThresholdedRelu") return where(x > parameter(0), x, x.number(0));
  if (name == "Elu") return x.unary(UnaryKind::Elu, parameter(0), 1);
  if (name == "Selu") return x.unary(UnaryKind::Elu, parameter(0), parameter(1));
  if (name == "Clip") return x.unary(UnaryKind::Clip, parameter(0), parameter(1));
  if (name == "HardSigmoid") return x.unary(UnaryKind::HardSigmoid, parameter(0), parameter(1));
  fail(ErrorCode::Unsupported, "the fused activation '{}' is not supported", name);
}

Family activation_operators() { return operators; }

}  // namespace plumb::onnx
