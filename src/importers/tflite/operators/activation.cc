#include <algorithm>
#include <cmath>

#include "importers/tflite/fixed_point.h"
#include "importers/tflite/operator_table.h"
#include "importers/tflite/quantization.h"
#include "ops/normalize.h"
#include "ops/quantized.h"

namespace plumb::tflite {
namespace {

using Function = Expr (*)(const TfliteNode& node, Expr x);

/// A function of one number, which for 8-bit levels is a table.
template <Function function>
Results pointwise(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return function(node, node.real(0));
  const Expr x = node.input(0);
  const Expr values = function(node, dequantized(x.constant(all_levels(x.dtype())), node.tensor(0)));
  return x.apply(Lookup{}, {quantized_exactly(values, node.result())});
}

template <UnaryKind kind>
Expr of_kind(const TfliteNode&, Expr x) {
  return x.unary(kind);
}

template <UnaryKind kind>
constexpr auto unary = pointwise<of_kind<kind>>;

Expr elu(const TfliteNode&, Expr x) { return x.unary(UnaryKind::Elu, 1, 1); }
Expr relu_0_to_1(const TfliteNode&, Expr x) { return x.unary(UnaryKind::Clip, 0, 1); }
Expr rsqrt(const TfliteNode&, Expr x) { return 1 / x.unary(UnaryKind::Sqrt); }
Expr square(const TfliteNode&, Expr x) { return x * x; }

Expr gelu(const TfliteNode& node, Expr x) {
  enum { Approximate };
  return x.unary(node.options().flag(Approximate) ? UnaryKind::GeluTanh : UnaryKind::Gelu);
}

Expr look_up(const TfliteNode& node, Tensor table) {
  return node.input(0).apply(Lookup{}, {node.input(0).constant(std::move(table))});
}

template <Activation activation>
Results clamp(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return activated(node.real(0), activation);
  const TensorDef& x = node.tensor(0);
  return look_up(node, requantize_table(x.dtype(), quantization_of(x), quantized_result(node, activation)));
}

Results hard_swish(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return node.real(0).unary(UnaryKind::HardSwish, 1.0 / 6, 0.5);
  const TensorDef& x = node.tensor(0);
  return look_up(node, hard_swish_table(x.dtype(), quantization_of(x), quantized_result(node)));
}

Results leaky_relu(const TfliteNode& node) {
  enum { Alpha };
  const auto alpha = node.options().scalar<float>(Alpha);
  if (!works_on_bytes(node, 1)) return node.real(0).unary(UnaryKind::LeakyRelu, alpha);
  const TensorDef& x = node.tensor(0);
  return look_up(node, leaky_relu_table(x.dtype(), quantization_of(x), quantized_result(node), alpha));
}

Results prelu(const TfliteNode& node) {
  if (!works_on_bytes(node, 2)) return node.real(0).binary(BinaryKind::PRelu, node.real(1));
  const Expr x = node.input(0);
  const LevelScale from = quantization_of(node.tensor(0));
  const QuantizedResult to = quantized_result(node);
  const Expr rising = look_up(node, leaky_relu_table(x.dtype(), from, to, 0));
  const Expr leaking =
      x.apply(QuantizedBinary{BinaryKind::Mul, from, quantization_of(node.tensor(1)), to}, {node.input(1)});
  return where(x >= from.zero_point, rising, leaking);
}

Results softmax(const TfliteNode& node) {
  enum { Beta };
  return scaled(node.real(0), node.options().real(Beta)).apply(Softmax{});
}

Results log_softmax(const TfliteNode& node) { return node.real(0).apply(Softmax{.log = true}); }

Results quantize(const TfliteNode& node) {
  if (works_on_bytes(node, 1)) return clamp<Activation::None>(node);
  const TensorDef& from = node.tensor(0);
  if (!from.is_quantized() || holds_levels(from)) return quantized_exactly(node.real(0), node.result());
  const LevelScale wide = quantization_of(from);
  return quantized_exactly((node.input(0) - wide.zero_point).cast(DType::Float32) * wide.scale, node.result());
}

Results dequantize(const TfliteNode& node) { return node.real(0); }

Results fake_quant(const TfliteNode& node) {
  enum { Min, Max, NumBits, NarrowRange };
  const FlatTable& options = node.options();
  const int64_t bits = options.integer(NumBits);
  require(bits >= 1 && bits <= 16 && options.real(Min) < options.real(Max), "its range is empty");
  const float last = static_cast<float>((1 << bits) - (options.flag(NarrowRange) ? 2 : 1));
  const float scale = (options.scalar<float>(Max) - options.scalar<float>(Min)) / last;
  // The range is moved so that zero is a level.
  const float zero = std::clamp(std::round(-options.scalar<float>(Min) / scale), 0.0F, last);
  const Expr offset = node.real(0).unary(UnaryKind::Clip, -zero * scale, (last - zero) * scale) + zero * scale;
  return round_half_away(offset * (1 / scale)) * scale - zero * scale;
}

constexpr SourceOperator operators[] = {
    {"ABS", unary<UnaryKind::Abs>},
    {"CEIL", unary<UnaryKind::Ceil>},
    {"COS", unary<UnaryKind::Cos>},
    {"DEQUANTIZE", dequantize},
    {"ELU", pointwise<elu>},
    {"EXP", unary<UnaryKind::Exp>},
    {"FAKE_QUANT", fake_quant},
    {"FLOOR", unary<UnaryKind::Floor>},
    {"GELU", pointwise<gelu>},
    {"HARD_SWISH", hard_swish},
    {"LEAKY_RELU", leaky_relu},
    {"LOG", unary<UnaryKind::Log>},
    {"LOGICAL_NOT", unary<UnaryKind::Not>},
    {"LOGISTIC", unary<UnaryKind::Sigmoid>},
    {"LOG_SOFTMAX", log_softmax},
    {"NEG", unary<UnaryKind::Neg>},
    {"PRELU", prelu},
    {"QUANTIZE", quantize},
    {"RELU", clamp<Activation::Relu>},
    {"RELU6", clamp<Activation::Relu6>},
    {"RELU_0_TO_1", pointwise<relu_0_to_1>},
    {"RELU_N1_TO_1", clamp<Activation::ReluN1To1>},
    {"ROUND", unary<UnaryKind::Round>},
    {"RSQRT", pointwise<rsqrt>},
    {"SIGN", unary<UnaryKind::Sign>},
    {"SIN", unary<UnaryKind::Sin>},
    {"SOFTMAX", softmax},
    {"SQRT", unary<UnaryKind::Sqrt>},
    {"SQUARE", pointwise<square>},
    {"TANH", unary<UnaryKind::Tanh>},
};

}  // namespace

Family activation_operators() { return operators; }

}  // namespace plumb::tflite
