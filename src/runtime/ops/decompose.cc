#include "runtime/ops/decompose.h"

#include "runtime/core/check.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/reduce.h"

namespace plumb {
namespace {

using At = ProductOperand;

class Decomposer {
 public:
  Decomposer(Builder& builder, ValueIds inputs) : builder_(builder), inputs_(std::move(inputs)) {
    inputs_.resize(At::Count, no_value);
  }

  ValueId product(const Op& plain, const QuantScale& input, const QuantizedResult& result, int64_t output_axis) {
    const ValueId x = inputs_[At::Input];
    const ValueId zero_point = has(At::InputZeroPoint) ? inputs_[At::InputZeroPoint] : zero_point_of(x, input);
    if (result.dtype == DType::Int32) {
      return builder_.add(plain,
                          {centered(x, builder_.reshape(zero_point, {})), centered_weights(plain), inputs_[At::Bias]});
    }
    const ValueId input_scale = builder_.scalar(DType::Float32, input.scale);
    ValueId scale = has(At::WeightScale) ? inputs_[At::WeightScale] : builder_.scalar(DType::Float32, 1);
    ValueId weight_zero_point = inputs_[At::WeightZeroPoint];
    if (weight_zero_point != no_value && builder_.type(scale).shape != builder_.type(weight_zero_point).shape) {
      const ValueId same_scale = spread(scale, weight_zero_point);
      weight_zero_point = spread(weight_zero_point, scale);
      scale = same_scale;
    }
    ValueIds operands = {kept(Dequantize{}, {x, input_scale, zero_point}),
                         kept(Dequantize{output_axis}, {inputs_[At::Weights], scale, weight_zero_point})};
    if (has(At::Bias)) {
      operands.push_back(
          kept(Dequantize{0}, {inputs_[At::Bias], builder_.binary(BinaryKind::Mul, scale, input_scale)}));
    }
    const ValueId y = kept(plain, std::move(operands));
    return result.dtype == DType::Float32 ? y : quantized(y, result);
  }

  ValueId real(size_t i, const QuantScale& from) {
    return kept(Dequantize{},
                {inputs_[i], builder_.scalar(DType::Float32, from.scale), zero_point_of(inputs_[i], from)});
  }

  ValueId quantized(ValueId y, const QuantizedResult& result) {
    const QuantScale& to = result.quantization;
    if (result.highest() - result.lowest() < 255) {
      const auto bound = [&](int q) { return static_cast<double>(q - to.zero_point) * to.scale; };
      y = builder_.unary(UnaryKind::Clip, y, bound(result.lowest()), bound(result.highest()));
    }
    return kept(Quantize{result.dtype}, {y, builder_.scalar(DType::Float32, to.scale),
                                         builder_.scalar(result.dtype, static_cast<double>(to.zero_point))});
  }

  ValueId lookup() {
    const ValueId lowest = builder_.scalar(DType::Int32, quant_min(builder_.type(inputs_[0]).dtype));
    return builder_.add(Gather{}, {inputs_[1], centered(inputs_[0], lowest)});
  }

  ValueId kept(const Op& op, ValueIds inputs) {
    return builder_.graph().add_node(op, std::move(inputs), builder_.origin()).front();
  }

  ValueId input(size_t i) const { return inputs_[i]; }

 private:
  bool has(size_t i) const { return inputs_[i] != no_value; }

  ValueId zero_point_of(ValueId x, const QuantScale& from) {
    return builder_.scalar(builder_.type(x).dtype, static_cast<double>(from.zero_point));
  }

  /// `value`, broadcast against `other`.
  ValueId spread(ValueId value, ValueId other) {
    const DType dtype = builder_.type(value).dtype;
    const ValueId zeros = builder_.binary(BinaryKind::Sub, other, other);
    return builder_.binary(BinaryKind::Add, value, builder_.cast(zeros, dtype));
  }

  ValueId centered(ValueId x, ValueId zero_point) {
    x = builder_.cast(x, DType::Int32);
    if (zero_point == no_value || constant_scalar(builder_.graph(), zero_point) == 0) return x;
    return builder_.binary(BinaryKind::Sub, x, builder_.cast(zero_point, DType::Int32));
  }

  ValueId centered_weights(const Op& plain) {
    if (!has(At::WeightZeroPoint)) return centered(inputs_[At::Weights], no_value);
    const auto* conv = plain.as<Conv>();
    Ints shape(conv != nullptr ? conv->window.spatial_rank() + 2 : 1, 1);
    shape[0] = -1;
    return centered(inputs_[At::Weights], builder_.reshape(inputs_[At::WeightZeroPoint], shape));
  }

  Builder& builder_;
  ValueIds inputs_;
};

}  // namespace

bool is_integer_operator(const Op& op) {
  return op.as<QuantizedConv>() != nullptr || op.as<QuantizedMatMul>() != nullptr ||
         op.as<QuantizedBinary>() != nullptr || op.as<QuantizedAveragePool>() != nullptr ||
         op.as<QuantizedMean>() != nullptr || op.as<Lookup>() != nullptr;
}

ValueId decompose_integer_operator(Builder& builder, const Op& op, const ValueIds& inputs) {
  Decomposer parts(builder, inputs);
  if (const auto* conv = op.as<QuantizedConv>()) return parts.product(conv->conv, conv->input, conv->result, 0);
  if (const auto* product = op.as<QuantizedMatMul>()) {
    const int rank = builder.type(inputs[At::Weights]).rank();
    return parts.product(MatMul{}, product->input, product->result, rank > 0 ? rank - 1 : -1);
  }
  if (const auto* binary = op.as<QuantizedBinary>()) {
    const ValueIds operands = {parts.real(0, binary->a), parts.real(1, binary->b)};
    return parts.quantized(parts.kept(Binary{binary->kind}, operands), binary->result);
  }
  if (const auto* pool = op.as<QuantizedAveragePool>()) {
    return parts.quantized(parts.kept(pool->pool, {parts.real(0, pool->input)}), pool->result);
  }
  if (const auto* mean = op.as<QuantizedMean>()) {
    const Reduce reduce{ReduceKind::Mean, mean->keep_dims};
    return parts.quantized(parts.kept(reduce, {parts.real(0, mean->input), parts.input(1)}), mean->result);
  }
  if (op.as<Lookup>() == nullptr) fail(ErrorCode::Internal, "{} is not an integer operator", op.name());
  return parts.lookup();
}

}  // namespace plumb
