#include "runtime/backends/gpu/steps/byte_product.h"

#include <algorithm>
#include <bit>

#include "runtime/backends/gpu/steps/quantized.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/convert.h"
#include "runtime/core/format.h"

namespace plumb::gpu {
namespace {

/// An operand with a number for each output channel, or one for all, or `absent`.
std::vector<double> per_channel(const Lowering& plan, ValueId value, int64_t channels, double absent) {
  std::vector numbers = value == no_value ? std::vector{absent} : to_doubles(plan.graph().constant(value)->tensor());
  numbers.resize(channels, numbers.front());
  return numbers;
}

/// The weights as unsigned bytes.
class UnsignedFilter {
 public:
  UnsignedFilter(const Lowering& plan, const Node& node, View arranged)
      : weights_(plan.graph().constant(node.inputs[ProductOperand::Weights])->tensor()),
        view_(std::move(arranged)),
        zero_points_(
            per_channel(plan, node.input(ProductOperand::WeightZeroPoint), view_.shape[0] * view_.columns(), 0)) {}

  uint8_t zero_point(int64_t channel) const { return static_cast<int>(zero_points_[channel]) - quant_min(view_.dtype); }

  /// Calls `visit(word, byte, weight)` down a channel's column. The zero point fills up the last word of each tap.
  template <class Visit>
  void for_each(int64_t channel, Visit visit) const {
    const Shape& shape = view_.shape;
    const Ints& strides = view_.strides;
    const int64_t depth = round_up(shape[3], 4);
    const std::byte* column = weights_.bytes() + channel / shape[4] * strides[0] + channel % shape[4] * strides[4];
    for (int64_t tap = 0; tap < shape[1] * shape[2]; ++tap) {
      const std::byte* first = column + tap / shape[2] * strides[1] + tap % shape[2] * strides[2];
      for (int64_t i = 0; i < depth; ++i) {
        const uint8_t weight =
            i < shape[3] ? static_cast<int>(first[i * strides[3]]) - quant_min(view_.dtype) : zero_point(channel);
        visit((tap * depth + i) / 4, i % 4, weight);
      }
    }
  }

 private:
  Tensor weights_;
  View view_;
  std::vector<double> zero_points_;
};

/// [groups, words + 1, outputs], as quantized.kernel reads it.
Tensor packed_bytes(const UnsignedFilter& filter, const Shape& shape, int64_t outputs) {
  std::vector<uint32_t> words(element_count(shape));
  for (int64_t channel = 0; channel < shape[0] * outputs; ++channel) {
    uint32_t* column = &words[channel / outputs * shape[1] * shape[2] + channel % outputs];
    filter.for_each(
        channel, [&](int64_t word, int64_t byte, uint32_t weight) { column[word * shape[2]] |= weight << (8 * byte); });
    column[(shape[1] - 1) * shape[2]] = filter.zero_point(channel);
  }
  return Tensor::from(shape, words);
}

Tensor factors_of(const Lowering& plan, const Node& node, const ProductQuantization& quantization,
                  const Ints& addends) {
  const std::vector<double> scales = per_channel(plan, node.input(ProductOperand::WeightScale), std::ssize(addends), 1);
  Factors factors;
  for (size_t i = 0; i < addends.size(); ++i) {
    const float product = static_cast<float>(scales[i]) * static_cast<float>(quantization.input.scale);
    factors.add(is_8_bit(quantization.result.dtype)
                    ? product_multiplier(quantization.input.scale, scales[i], quantization.result)
                    : Multiplier{Rounding::HalfEven, product},
                addends[i]);
  }
  return factors.tensor();
}

/// Returns the ACTIVATION, and sets the parameters that go with it.
int choose_ending(const QuantizedResult& result, WindowParameters& p) {
  if (!is_8_bit(result.dtype)) return result.dtype == DType::Int32 ? SUMS_KEPT : SUMS_TO_FLOAT;
  p.activation = {static_cast<float>(result.lowest()), static_cast<float>(result.highest())};
  p.y_zero = narrow(result.quantization.zero_point);
  return SUMS_RESCALED + static_cast<int>(result.rounding);
}

}  // namespace

bool has_fixed_quantization(const Lowering& plan, const Node& node) {
  const auto is_fixed = [&](ValueId value) { return value == no_value || plan.graph().constant(value) != nullptr; };
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed) &&
         node.input(ProductOperand::InputZeroPoint) == no_value;
}

void convolve_bytes(Lowering& plan, const Node& node, const Images& images, const ProductQuantization& quantization,
                    const std::function<View(const View&)>& arrange) {
  const ValueId weights = node.inputs[ProductOperand::Weights];
  const View arranged = arrange(View::dense({}, plan.dtype(weights), plan.shape(weights)));
  const Shape& given = arranged.shape;
  const int64_t channels = given[0] * given[4];
  const Shape shape = {given[0], given[1] * given[2] * ceil_div(given[3], 4) + 1, round_up(given[4], 4)};
  const ValueIds constants(node.inputs.begin() + 1, node.inputs.end());
  const View filter = plan.derived(format("bytes by {}", arranged.strides), constants, DType::UInt32, shape, [&] {
    return packed_bytes({plan, node, arranged}, shape, given[4]);
  });

  const DType input_type = plan.dtype(node.inputs[ProductOperand::Input]);
  WindowParameters p = parameters_of(images, given[0], filter);
  p.a_zero = narrow(quantization.input.zero_point) - quant_min(input_type);
  const auto make_factors = [&] {
    const UnsignedFilter bytes(plan, node, arranged);
    const std::vector<double> bias = per_channel(plan, node.input(ProductOperand::Bias), channels, 0);
    Ints addends(bias.begin(), bias.end());
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int zero_point = bytes.zero_point(channel);
      bytes.for_each(channel, [&](int64_t, int64_t, int weight) {
        addends[channel] -= int64_t{p.a_zero} * (weight - zero_point);
      });
    }
    return factors_of(plan, node, quantization, addends);
  };
  // The operator's text rounds its scales, so the form names them by their bits.
  const std::string form =
      format("factors of {} {} {} {} {}", p.a_zero, std::bit_cast<int64_t>(quantization.input.scale),
             std::bit_cast<int64_t>(quantization.result.quantization.scale), quantization.result.dtype,
             static_cast<int>(quantization.result.rounding));
  const View factors =
      plan.derived(format("{} by {}", form, arranged.strides), constants, DType::Int32, {4 * channels}, make_factors);

  ProductShape product = shape_of(p);
  product.arithmetic = Arithmetic::Bytes;
  const Variant variant{
      .code = plan.device().features.dot_products ? &quantized_with_dot_products_code : &quantized_code,
      .tile = plan.tile_for(product),
      .activation = choose_ending(quantization.result, p),
      .flags = flags_of(images, p) | (input_type == DType::Int8 ? A_IS_SIGNED : 0)};
  emit_window(plan, variant, p, load_of(product, variant.tile), images, filter, factors);
}

void filter_bytes(Lowering& plan, const Node& node, const Images& images, const ProductQuantization& quantization,
                  const View& filter) {
  WindowParameters p = parameters_of(images, 1, filter);
  p.a_zero = narrow(quantization.input.zero_point);
  const Variant variant{
      .code = &window_code,
      .operation = WINDOW_FILTER,
      .activation = choose_ending(quantization.result, p),
      .flags = flags_of(images, p) | HAS_SCALE | (node.input(ProductOperand::Bias) != no_value ? HAS_BIAS : 0)};
  const View factors = plan.hold(factors_of(plan, node, quantization, Ints(p.columns)));
  emit_window(plan, variant, p, window_load(images), images, filter, factors);
}

}  // namespace plumb::gpu
