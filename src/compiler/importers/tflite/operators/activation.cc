#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/importers/integer_math.h"
#include "compiler/importers/tflite/fixed_point.h"
#include "compiler/importers/tflite/lookup_tables.h"
#include "compiler/importers/tflite/operator_table.h"
#include "runtime/ops/quantized.h"

namespace plumb::tflite {
namespace {

template <UnaryKind kind>
Results unary(const TfliteNode& node) {
  return node.real(0).unary(kind);
}

/// LiteRT negates the quantised values, whatever they stand for.
Results negate(const TfliteNode& node) { return node.input(0).unary(UnaryKind::Neg); }
Results square(const TfliteNode& node) { return node.real(0) * node.real(0); }

/// From the input's steps to the output's.
double scale_ratio(const TfliteNode& node, double slope = 1) {
  return scale_of(node.tensor(0)) * slope / scale_of(node.result());
}

Results absolute(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return node.real(0).unary(UnaryKind::Abs);
  return tabulated(node, [&](Expr x) { return times_multipliers(x.unary(UnaryKind::Abs), {scale_ratio(node)}); });
}

Results exponential(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return node.real(0).unary(UnaryKind::Exp);
  return sampled(node, [](float x) { return std::exp(x); });
}

Results logarithm(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return node.real(0).unary(UnaryKind::Log);
  const TensorDef& to = node.result();
  const int64_t lowest = is_8_bit(to.dtype()) ? quant_min(to.dtype()) : INT16_MIN;
  const float least = static_cast<float>(lowest - to.zero_points[0]) * scale_of(to);
  return sampled(node, [&](float x) { return x > 0 ? std::log(x) : least; });
}

/// LiteRT rounds a quantised root toward zero.
Results root(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return node.real(0).unary(UnaryKind::Sqrt);
  return tabulated(node, [&](Expr x) {
    const Expr real = x.cast(DType::Float32) * scale_of(node.tensor(0));
    return (real.unary(UnaryKind::Sqrt) / scale_of(node.result())).cast(DType::Int32).cast(DType::Int64);
  });
}

Results inverse_root(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return 1 / node.real(0).unary(UnaryKind::Sqrt);
  const float to = scale_of(node.result());
  if (!holds_bytes(node.tensor(0)))
    return sampled(node, [&](float x) { return x > 0 ? 1 / std::sqrt(x) : INT16_MAX * to; });
  return tabulated(node, [&](Expr x) {
    constexpr int finer_bits = 20;
    const ScaledMantissa inverse = fixed_point_inverse_root(maximum(x, 1));
    const Expr fine = times_multiplier(x.number(1), inverse.mantissa, inverse.exponent + finer_bits);
    const double factor = 1.0 / (std::sqrt(scale_of(node.tensor(0))) * to);
    return where(x > 0, times_multipliers(fine, {std::ldexp(factor, -finer_bits)}), x.number(255));
  });
}

Results logistic(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return node.real(0).unary(UnaryKind::Sigmoid);
  if (holds_bytes(node.tensor(0))) return sampled(node, [](float x) { return 1 / (1 + std::exp(-x)); });
  if (power_of_two(scale_of(node.result())) != -15) unsupported("an int16 result must have the scale 1 / 32768");
  return tabulated(node, [&](Expr x) { return logistic_steps(x, scale_of(node.tensor(0))); });
}

Results hyperbolic_tangent(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return node.real(0).unary(UnaryKind::Tanh);
  if (holds_bytes(node.tensor(0))) return sampled(node, [](float x) { return std::tanh(x); });
  if (power_of_two(scale_of(node.result())) != -15) unsupported("an int16 result must have the scale 1 / 32768");
  return tabulated(node, [&](Expr x) { return tanh_steps(x, scale_of(node.tensor(0))); });
}

Results elu(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return node.real(0).unary(UnaryKind::Elu, 1, 1);
  return sampled(node, [](float x) { return x < 0 ? std::expm1(x) : x; });
}

Results gelu(const TfliteNode& node) {
  enum { Approximate };
  const bool uses_tanh = node.options().flag(Approximate);
  if (!is_all_quantized(node, 1)) return node.real(0).unary(uses_tanh ? UnaryKind::GeluTanh : UnaryKind::Gelu);
  constexpr auto root_half = static_cast<float>(1 / std::numbers::sqrt2);
  constexpr auto root_two_over_pi = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return sampled(node, [&](float x) {
    return 0.5F * x *
           (uses_tanh ? 1 + std::tanh(root_two_over_pi * (x + 0.044715F * x * x * x)) : std::erfc(-x * root_half));
  });
}

template <Activation activation>
Results clamp(const TfliteNode& node) {
  if (!is_all_quantized(node, 1)) return activated(node.real(0), activation);
  if (!holds_bytes(node.tensor(0)) && scale_ratio(node) == 1)
    return result_values(node, node.input(0).cast(DType::Int32) - node.tensor(0).zero_points[0], activation);
  return tabulated(
      node, [&](Expr x) { return times_multipliers(x, {scale_ratio(node)}); }, activation);
}

Results hard_swish(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return node.real(0).unary(UnaryKind::HardSwish, 1.0 / 6, 0.5);
  const Expr x = node.input(0);
  const Tensor table = hard_swish_table(x.dtype(), quantization_of(node.tensor(0)), quantized_result(node));
  return x.apply(Lookup{}, {x.constant(table)});
}

Results leaky_relu(const TfliteNode& node) {
  enum { Alpha };
  const auto alpha = node.options().scalar<float>(Alpha);
  if (!is_all_quantized(node, 1)) return node.real(0).unary(UnaryKind::LeakyRelu, alpha);
  return tabulated(node, [&](Expr x) {
    const Expr leaking = times_multipliers(alpha < 0 ? 0 - x : x, {scale_ratio(node, std::abs(alpha))});
    return where(x >= 0, times_multipliers(x, {scale_ratio(node)}), leaking);
  });
}

Results prelu(const TfliteNode& node) {
  if (!is_all_quantized(node, 2)) return node.real(0).binary(BinaryKind::PRelu, node.real(1));
  const Expr x = node.input(0);
  const QuantScale from = quantization_of(node.tensor(0));
  const Expr rising = tabulated(node, [&](Expr steps) { return times_multipliers(steps, {scale_ratio(node)}); });
  if (works_on_bytes(node, 2)) {
    const QuantizedBinary product{BinaryKind::Mul, from, quantization_of(node.tensor(1)), quantized_result(node)};
    return where(x >= from.zero_point, rising, x.apply(product, {node.input(1)}));
  }
  const Expr leaking =
      times_multipliers(steps_of(node, 0) * steps_of(node, 1), {scale_ratio(node, scale_of(node.tensor(1)))});
  return where(x >= from.zero_point, rising, result_values(node, leaking));
}

Results quantize(const TfliteNode& node) {
  if (!node.tensor(0).is_quantized()) return quantized_exactly(node.input(0), node.result());
  if (node.tensor(0).scales.size() != 1 || node.result().scales.size() != 1) return node.real(0);
  const auto rescaled = [&](Expr steps) { return times_multipliers(steps, {scale_ratio(node)}); };
  return is_all_quantized(node, 1) ? tabulated(node, rescaled) : result_values(node, rescaled(steps_of(node, 0)));
}

Results dequantize(const TfliteNode& node) { return node.real(0); }

Results fake_quant(const TfliteNode& node) {
  enum { Min, Max, NumBits, NarrowRange };
  const FlatTable& options = node.options();
  const int64_t bits = options.integer(NumBits);
  require(bits >= 1 && bits <= 16 && options.real(Min) < options.real(Max), "its range is empty");
  const float last = static_cast<float>((1 << bits) - (options.flag(NarrowRange) ? 2 : 1));
  const float scale = (options.scalar<float>(Max) - options.scalar<float>(Min)) / last;
  // The range is moved so that zero is a quantised value.
  const float zero = std::clamp(std::round(-options.scalar<float>(Min) / scale), 0.0F, last);
  const Expr offset = node.real(0).unary(UnaryKind::Clip, -zero * scale, (last - zero) * scale) + zero * scale;
  return round_half_away(offset * (1 / scale)) * scale - zero * scale;
}

constexpr SourceOperator operators[] = {
    {"ABS", absolute},
    {"CEIL", unary<UnaryKind::Ceil>},
    {"COS", unary<UnaryKind::Cos>},
    {"DEQUANTIZE", dequantize},
    {"ELU", elu},
    {"EXP", exponential},
    {"FAKE_QUANT", fake_quant},
    {"FLOOR", unary<UnaryKind::Floor>},
    {"GELU", gelu},
    {"HARD_SWISH", hard_swish},
    {"LEAKY_RELU", leaky_relu},
    {"LOG", logarithm},
    {"LOGICAL_NOT", unary<UnaryKind::Not>},
    {"LOGISTIC", logistic},
    {"NEG", negate},
    {"PRELU", prelu},
    {"QUANTIZE", quantize},
    {"RELU", clamp<Activation::Relu>},
    {"RELU6", clamp<Activation::Relu6>},
    {"RELU_0_TO_1", clamp<Activation::Relu0To1>},
    {"RELU_N1_TO_1", clamp<Activation::ReluN1To1>},
    {"ROUND", unary<UnaryKind::Round>},
    {"RSQRT", inverse_root},
    {"SIGN", unary<UnaryKind::Sign>},
    {"SIN", unary<UnaryKind::Sin>},
    {"SQRT", root},
    {"SQUARE", square},
    {"TANH", hyperbolic_tangent},
};

}  // namespace

Family activation_operators() { return operators; }

}  // namespace plumb::tflite
