#include "runtime/backends/cpu/int8/layer.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/format.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/weight_pairs.h"

namespace plumb::cpu::int8 {
namespace {

using At = ProductOperand;

/// A parameter that is one for all outputs, or one for each, or left out.
std::vector<double> per_output(const Tensor& parameter, int64_t outputs, double fallback) {
  std::vector<double> values = parameter ? to_doubles(parameter) : std::vector{fallback};
  values.resize(outputs, double{values[0]});
  return values;
}

void correct_bias(const int32_t* bias, const int32_t* sums, int32_t zero_point, int64_t outputs, int32_t* out) {
  for (int64_t i = 0; i < outputs; ++i) out[i] = wrapping_sub(bias[i], wrapping_mul(zero_point, sums[i]));
}

/// Returns whether each weight fits a `T`.
template <class T>
bool pack_output(const WeightLayout& layout, const uint8_t* weights, const PanelShape& shape, int64_t output,
                 T* column) {
  const int64_t per_step = shape.step_bytes / sizeof(T);
  const int zero_point = layout.zero_points[output] + shape.weight_offset;
  const int flip = layout.flip;
  const int64_t inputs = layout.inputs;
  const int64_t stride = layout.input_stride;
  bool fits = true;
  for (int64_t tap = 0; tap < layout.taps; ++tap) {
    const uint8_t* from = weights + output * layout.output_stride + tap * layout.tap_stride;
    const int64_t first = tap / shape.run_taps * (shape.run_bytes / sizeof(T)) + tap % shape.run_taps * inputs;
    for (int64_t i = 0; i < inputs; ++i) {
      const int weight = (from[i * stride] ^ flip) - zero_point;
      const int64_t within = (first + i) & (per_step - 1);
      column[(first + i - within) * panel_outputs + within] = static_cast<T>(weight);
      fits &= weight == static_cast<T>(weight);
    }
  }
  return fits;
}

/// Whether two weights of -128 meet where Armv8.0 adds the products of two steps in int16.
bool has_two_lowest(const uint8_t* panel, int64_t bytes) {
  constexpr int64_t step = int64_t{2} * panel_outputs;
  bool found = false;
  for (int64_t first = 0; first < bytes; first += 2 * step) {
    for (int64_t i = first; i < first + step; ++i) found |= panel[i] == 0x80 && panel[i + step] == 0x80;
  }
  return found;
}

bool pairs_are_exact(const int8_t* panel, int64_t bytes) {
  int largest = 0;
  for (int64_t i = 0; i < bytes; i += 2) largest = std::max(largest, std::abs(panel[i] + panel[i + 1]));
  return largest <= largest_pair_sum;
}

}  // namespace

OperandForm OperandForm::of(const Kernels& kernels, DType dtype, bool as_int16) {
  if (dtype == DType::Int16) return {true};
  const int unsigned_offset = -quant_min(dtype);
  if (as_int16) return {true, flip_of(dtype), unsigned_offset - 128};
  const uint8_t shift = kernels.signed_bytes ? 128 : 0;
  return {false, static_cast<uint8_t>(flip_of(dtype) ^ shift), unsigned_offset - shift};
}

int ZeroPoint::q(const RunContext& context) const {
  if (!computed) return static_cast<int>(known);
  return (*context.at<uint8_t>(computed) ^ flip_of(dtype)) + quant_min(dtype);
}

Scaling LayerScaling::get(const RunContext& context) const {
  Scaling result = scaling.get();
  if (computed_bias) result.bias = context.at<int32_t>(computed_bias);
  return result;
}

bool PackedLayer::has_known_parameters(const Lowering& plan, const Node& node) {
  return is_known(plan, node.input(At::Bias)) && is_known(plan, node.input(At::WeightScale)) &&
         is_known(plan, node.input(At::WeightZeroPoint));
}

PackedLayer PackedLayer::of(Lowering& plan, const Node& node, const QuantScale& input, const QuantizedResult& result,
                            WeightLayout weights) {
  const DType weight_type = plan.graph().type(node.input(At::Weights)).dtype;
  weights.flip = flip_of(weight_type);
  for (const double q : per_output(plan.elements(node.input(At::WeightZeroPoint)), weights.outputs, 0)) {
    weights.zero_points.push_back(static_cast<int16_t>(q - quant_min(weight_type)));
  }
  const ZeroPoint zero_point{input.zero_point, plan.dense(node.input(At::InputZeroPoint)),
                             plan.graph().type(node.input(At::Input)).dtype};
  return {&node, input, result, std::move(weights), zero_point};
}

std::optional<Packed> PackedLayer::packed(const Lowering& plan, const std::string& form,
                                          const std::function<Tensor(const uint8_t*)>& make) const {
  const Constant& constant = *plan.graph().constant(node->input(At::Weights));
  std::string key = format("{} {} {} {} ", weights.outputs, weights.taps, weights.output_stride, weights.input_stride);
  key.append(reinterpret_cast<const char*>(weights.zero_points.data()), weights.zero_points.size() * sizeof(int16_t));
  const Tensor plain = constant.tensor();
  const auto* bytes = reinterpret_cast<const uint8_t*>(plain.bytes());
  const Tensor& data = constant.derived(format("int8 {} ", form) + key, [&] {
    const Tensor made = make(bytes);
    return made ? made : Tensor::zeros(DType::UInt8, {0});
  });
  if (data.size() == 0) return std::nullopt;
  const Tensor& sums = constant.derived("int8 sums " + key, [&] {
    Tensor made = Tensor::uninitialized(DType::Int32, {2, weights.outputs});
    sum_weights(weights, bytes, made.values<int32_t>().data());
    return made;
  });
  return Packed{sums.values<int32_t>().data(), reinterpret_cast<const uint8_t*>(data.bytes())};
}

LayerScaling PackedLayer::scaling(Lowering& plan, const Packed& packed, int offset) const {
  const int64_t outputs = weights.outputs;
  std::vector<Multiplier> multipliers;
  for (const double scale : per_output(plan.elements(node->input(At::WeightScale)), outputs, 1)) {
    multipliers.push_back(is_8_bit(result.dtype)
                              ? product_multiplier(input.scale, scale, result)
                              : Multiplier{.real = static_cast<float>(input.scale) * static_cast<float>(scale)});
  }
  std::vector<int32_t> bias(outputs);
  if (const Tensor given = plan.elements(node->input(At::Bias))) load_elements(given, 0, outputs, bias.data());
  if (!zero_point.computed && !packed.computed_sums) {
    // The inputs' range holds the zero point.
    const double span = zero_point.dtype == DType::Int16 ? 65535 : 255;
    std::vector<double> largest_sums(outputs);
    for (int64_t i = 0; i < outputs; ++i)
      largest_sums[i] = span * packed.sums[outputs + i] + std::abs(static_cast<double>(bias[i]));
    correct_bias(bias.data(), packed.sums, static_cast<int32_t>(zero_point.known + offset), outputs, bias.data());
    return {{result, multipliers, std::move(bias), largest_sums}};
  }
  LayerScaling late{{result, multipliers, std::move(bias)},
                    plan.temporary(DType::Int32, {outputs + panel_outputs}).start};
  plan.emit([late, packed, zero = zero_point, offset, outputs](const RunContext& context) {
    const int32_t* sums = packed.computed_sums ? context.at<int32_t>(packed.computed_sums) : packed.sums;
    correct_bias(late.scaling.get().bias, sums, zero.q(context) + offset, outputs,
                 context.at<int32_t>(late.computed_bias));
  });
  return late;
}

PanelShape PanelShape::of(const Kernels& kernels, const WeightLayout& weights, int64_t groups, int64_t run_taps,
                          bool as_int16) {
  const int64_t step = as_int16 ? kernels.int16_step : kernels.byte_step;
  return {groups,
          run_taps,
          as_int16,
          weights.taps / run_taps,
          round_up(run_taps * weights.inputs * (as_int16 ? 2 : 1), std::max<int64_t>(step, 4)),
          step,
          weights.outputs / groups};
}

bool pack_panels(const Kernels& kernels, const WeightLayout& layout, const uint8_t* weights, const PanelShape& shape,
                 uint8_t* panels) noexcept {
  for (int64_t group = 0; group < shape.groups; ++group) {
    for (int64_t first = 0; first < shape.group_outputs; first += panel_outputs, panels += shape.panel_bytes()) {
      std::memset(panels, 0, shape.panel_bytes());
      for (int64_t i = 0; i < std::min<int64_t>(panel_outputs, shape.group_outputs - first); ++i) {
        const int64_t output = group * shape.group_outputs + first + i;
        uint8_t* column = panels + i * shape.step_bytes;
        const bool fits = shape.as_int16
                              ? pack_output(layout, weights, shape, output, reinterpret_cast<int16_t*>(column))
                              : pack_output(layout, weights, shape, output, reinterpret_cast<int8_t*>(column));
        if (!fits) return false;
      }
      const bool may_overflow = !shape.as_int16 && kernels.signed_bytes && !kernels.has_dot_product;
      if (may_overflow && has_two_lowest(panels, shape.panel_bytes())) return false;
      const bool may_saturate = !shape.as_int16 && kernels.pairs_saturate;
      if (may_saturate && !pairs_are_exact(reinterpret_cast<int8_t*>(panels), shape.panel_bytes())) return false;
    }
  }
  return true;
}

void sum_weights(const WeightLayout& layout, const uint8_t* weights, int32_t* sums) noexcept {
  for (int64_t output = 0; output < layout.outputs; ++output) {
    int64_t sum = 0;
    int64_t positive = 0;
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      for (int64_t input = 0; input < layout.inputs; ++input) {
        sum += layout.at(weights, output, tap, input);
        positive += std::max(0, layout.at(weights, output, tap, input));
      }
    }
    sums[output] = static_cast<int32_t>(sum);
    sums[layout.outputs + output] =
        static_cast<int32_t>(std::min<int64_t>(positive - std::min<int64_t>(sum, 0), INT32_MAX));
  }
}

}  // namespace plumb::cpu::int8
