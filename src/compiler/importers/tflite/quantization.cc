#include "compiler/importers/tflite/quantization.h"

#include <algorithm>
#include <cmath>

#include "compiler/importers/integer_math.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"

namespace plumb::tflite {
namespace {

struct Bounds {
  double low;
  double high;
};

Bounds bounds_of(Activation activation) {
  switch (activation) {
    case Activation::Relu: return {0, HUGE_VAL};
    case Activation::ReluN1To1: return {-1, 1};
    case Activation::Relu6: return {0, 6};
    case Activation::Relu0To1: return {0, 1};
    default: return {-HUGE_VAL, HUGE_VAL};
  }
}

/// The quantised values of `tensor` between which the activation clamps. They may lie outside its type.
Bounds quantized_bounds(const TensorDef& tensor, Activation activation) {
  if (activation == Activation::Tanh) unsupported("a fused TANH is not supported on quantised values");
  const auto q = [&](double real) {
    return std::round(static_cast<float>(real) / scale_of(tensor)) + static_cast<double>(tensor.zero_points[0]);
  };
  return {q(bounds_of(activation).low), q(bounds_of(activation).high)};
}

bool has_8_or_16_bits(DType dtype) { return is_8_bit(dtype) || dtype == DType::Int16; }

Shape parameter_shape(const TensorDef& tensor) {
  return tensor.scales.size() == 1 ? Shape{} : Shape{std::ssize(tensor.scales)};
}

Expr scales_of(Expr near, const TensorDef& tensor) {
  return near.constant(Tensor::from(parameter_shape(tensor), tensor.scales));
}

Expr zero_points_of(Expr near, const TensorDef& tensor) {
  return near.constant(convert(Tensor::from(parameter_shape(tensor), tensor.zero_points), tensor.dtype()));
}

}  // namespace

Activation activation_of(const TfliteNode& node, int field) {
  const int stored = node.options().choice(field);
  if (stored > static_cast<int>(Activation::Tanh)) unsupported("the fused activation {} is not supported", stored);
  return static_cast<Activation>(stored);
}

Expr activated(Expr x, Activation activation) {
  switch (activation) {
    case Activation::None: return x;
    case Activation::Relu: return x.unary(UnaryKind::Relu);
    case Activation::Tanh: return x.unary(UnaryKind::Tanh);
    default: return x.unary(UnaryKind::Clip, bounds_of(activation).low, bounds_of(activation).high);
  }
}

bool holds_quantized(const TensorDef& tensor) { return tensor.is_quantized() && size_of(tensor.dtype()) <= 2; }
bool holds_bytes(const TensorDef& tensor) { return tensor.scales.size() == 1 && is_8_bit(tensor.dtype()); }

bool works_on_bytes(const TfliteNode& node, size_t inputs) {
  for (size_t i = 0; i < inputs; ++i) {
    if (!holds_bytes(node.tensor(i))) return false;
  }
  return holds_bytes(node.result());
}

bool is_all_quantized(const TfliteNode& node, size_t inputs) {
  const auto fits = [](const TensorDef& tensor) {
    return tensor.scales.size() == 1 && has_8_or_16_bits(tensor.dtype());
  };
  for (size_t i = 0; i < inputs; ++i) {
    if (!fits(node.tensor(i))) return false;
  }
  return fits(node.result());
}

QuantScale quantization_of(const TensorDef& tensor) {
  require(tensor.scales.size() == 1 && tensor.scales[0] > 0 && std::isfinite(tensor.scales[0]),
          "tensor '{}' must be quantised with one positive scale", tensor.name);
  return {tensor.scales[0], tensor.zero_points[0]};
}

Expr steps_of(Expr quantized, const TensorDef& tensor) {
  const int64_t zero_point = quantization_of(tensor).zero_point;
  return zero_point == 0 ? quantized.cast(DType::Int64) : quantized.cast(DType::Int64) - zero_point;
}

Expr result_values(const TfliteNode& node, Expr steps, Activation activation) {
  const TensorDef& to = node.result();
  const Bounds bounds = quantized_bounds(to, activation);
  const Expr quantized = to.zero_points[0] == 0 ? steps : steps + to.zero_points[0];
  return clamped(quantized, saturate_to<int64_t>(to.dtype(), bounds.low), saturate_to<int64_t>(to.dtype(), bounds.high))
      .cast(to.dtype());
}

QuantizedResult quantized_result(const TfliteNode& node, Activation activation, Rounding rounding) {
  const Bounds bounds = quantized_bounds(node.result(), activation);
  const auto byte = [](double q) { return static_cast<int64_t>(std::clamp(q, -128.0, 255.0)); };
  return {node.result().dtype(), quantization_of(node.result()), rounding, byte(bounds.low), byte(bounds.high)};
}

Expr round_half_away(Expr x) {
  // With a whole half, the float just below 0.5 would be rounded up.
  const double almost_half = std::nextafter(0.5F, 0.0F);
  return (x.unary(UnaryKind::Abs) + almost_half).unary(UnaryKind::Floor) * x.unary(UnaryKind::Sign);
}

Expr dequantized(Expr x, const TensorDef& tensor) {
  if (!holds_quantized(tensor)) return x;
  return x.apply(Dequantize{tensor.quantized_axis}, {scales_of(x, tensor), zero_points_of(x, tensor)});
}

Expr quantized_exactly(Expr x, const TensorDef& tensor) {
  if (tensor.scales.size() != 1) return as_declared(x, tensor);
  const Expr steps = round_half_away(x / quantization_of(tensor).scale);
  return steps.apply(Quantize{tensor.dtype()}, {x.number(1), zero_points_of(x, tensor)});
}

Expr as_declared(Expr x, const TensorDef& tensor) {
  if (is_float(x.dtype()) && tensor.is_quantized()) {
    return x.apply(Quantize{tensor.dtype(), tensor.quantized_axis}, {scales_of(x, tensor), zero_points_of(x, tensor)});
  }
  require(is_float(x.dtype()) == is_float(tensor.dtype()) && is_integer(x.dtype()) == is_integer(tensor.dtype()),
          "'{}' is declared as {}, but computed as {}", tensor.name, tensor.dtype(), x.dtype());
  return x.cast(tensor.dtype());
}

Expr in_result_scale(const TfliteNode& node, size_t i) {
  const TensorDef& from = node.tensor(i);
  const TensorDef& to = node.result();
  const Expr x = node.input(i);
  if (!holds_quantized(from) || !holds_quantized(to) ||
      (from.scales == to.scales && from.zero_points == to.zero_points)) {
    return x;
  }
  if (!holds_bytes(from)) return as_declared(node.real(i), to);
  // As CONCATENATION does, in float32.
  const float scale = scale_of(from) * (1 / scale_of(to));
  const float shift = -static_cast<float>(from.zero_points[0]) * scale;
  const Expr steps = round_half_away(x.constant(all_byte_values(x.dtype())).cast(DType::Float32) * scale + shift);
  return x.apply(Lookup{}, {result_values(node, steps.cast(DType::Int64))});
}

DynamicQuantized::DynamicQuantized(Expr x, const Ints& axes, bool asymmetric) {
  const auto or_else = [](Expr range, double fallback) {
    return where(equal(range, 0), range.number(fallback), range);
  };
  if (!asymmetric) {
    const Expr range = or_else(x.unary(UnaryKind::Abs).reduce(ReduceKind::Max, axes), 127);
    scale = range / 127;
    quantized = round_half_away(x * (127 / range));
    return;
  }
  const Expr low = minimum(x.reduce(ReduceKind::Min, axes), 0);
  scale = or_else(maximum(x.reduce(ReduceKind::Max, axes), 0) - low, 255) / 255;
  zero_point = round_half_away(-128 - low / scale).unary(UnaryKind::Clip, -128, 127);
  quantized = round_half_away(x * (1 / scale) + zero_point).unary(UnaryKind::Clip, -128, 127);
}

Weights::Weights(const TfliteNode& node, size_t input, size_t weights, size_t bias)
    : node_(node), input_(input), weights_(weights), bias_(bias) {}

bool Weights::is_dynamic_range() const {
  const TensorDef& weights = node_.tensor(weights_);
  return node_.tensor(input_).dtype() == DType::Float32 && weights.is_quantized() && is_8_bit(weights.dtype());
}

bool Weights::is_integer() const {
  const TensorDef& weights = node_.tensor(weights_);
  return holds_bytes(node_.tensor(input_)) && holds_bytes(node_.result()) && weights.is_quantized() &&
         is_8_bit(weights.dtype());
}

bool Weights::runs_quantized() const {
  const auto fits = [](const TensorDef& tensor) { return tensor.is_quantized() && has_8_or_16_bits(tensor.dtype()); };
  return fits(node_.tensor(input_)) && fits(node_.tensor(weights_)) && fits(node_.result());
}

Expr Weights::quantized() const {
  const Expr stored = node_.input(weights_);
  // The first converters declared dynamic-range weights as uint8, although they are signed.
  return is_dynamic_range() && stored.dtype() == DType::UInt8 ? stored.apply(Cast{DType::Int8, true}) : stored;
}

Expr Weights::scales() const { return scales_of(node_.input(weights_), node_.tensor(weights_)); }

Expr Weights::zero_points() const {
  const Ints& points = node_.tensor(weights_).zero_points;
  if (is_dynamic_range() || points == Ints(points.size(), 0)) return {};
  return zero_points_of(node_.input(weights_), node_.tensor(weights_));
}

Expr Weights::quantized_bias() const { return node_.has(bias_) ? node_.input(bias_).as_vector() : Expr(); }

std::vector<double> Weights::output_factors() const {
  std::vector<double> factors;
  for (const double scale : node_.tensor(weights_).scales)
    factors.push_back(quantization_of(node_.tensor(input_)).scale * scale / quantization_of(node_.result()).scale);
  return factors;
}

Expr Weights::real() const {
  if (is_dynamic_range()) return quantized().apply(Dequantize{node_.tensor(weights_).quantized_axis}, {scales()});
  const Expr weights = node_.real(weights_);
  return node_.tensor(input_).dtype() == DType::Float32 ? weights.widened() : weights;
}

Expr Weights::real_bias() const {
  if (!node_.has(bias_)) return {};
  const Expr bias = node_.input(bias_).as_vector();
  if (is_float(bias.dtype())) return node_.tensor(input_).dtype() == DType::Float32 ? bias.widened() : bias;
  return bias.cast(DType::Float32) * (scales() * quantization_of(node_.tensor(input_)).scale);
}

}  // namespace plumb::tflite
