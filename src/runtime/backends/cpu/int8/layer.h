#pragma once

#include <string>

#include "runtime/backends/cpu/int8/scaling.h"
#include "runtime/backends/cpu/int8/steps.h"

namespace plumb::cpu::int8 {

/// Where the weights of a layer lie, as [outputs][taps][inputs] in any order.
struct WeightLayout {
  int64_t outputs = 0;
  int64_t taps = 1;
  int64_t inputs = 0;  ///< Of one group.
  int64_t output_stride = 0;
  int64_t tap_stride = 0;
  int64_t input_stride = 0;
  uint8_t flip = 0;
  std::vector<int16_t> zero_points;  ///< For each output, after the flip.

  int at(const uint8_t* weights, int64_t output, int64_t tap, int64_t input) const {
    return (weights[output * output_stride + tap * tap_stride + input * input_stride] ^ flip) - zero_points[output];
  }
};

/// How the kernels see a layer's input: flipped, as bytes or as int16, and perhaps 128 lower.
struct OperandForm {
  bool as_int16 = false;
  uint8_t flip = 0;
  int offset = 0;  ///< What a quantised value gains.

  static OperandForm of(const Kernels& kernels, DType dtype, bool as_int16);
  int64_t element_bytes() const { return as_int16 ? 2 : 1; }
};

/// Brings quantised values into `form`. The views have one shape.
void emit_in_form(Lowering& plan, const View& from, const View& to, const OperandForm& form);

/// The zero point of an input, as it is known or where the run finds it.
struct ZeroPoint {
  int64_t known = 0;
  Ref computed;
  DType dtype = DType::UInt8;

  int q(const RunContext& context) const;
};

/// A scaling whose bias may be computed by the run.
struct LayerScaling {
  OwnedScaling scaling;
  Ref computed_bias;

  Scaling get(const RunContext& context) const;
};

/// Packed weights, which the constant keeps, or the run makes.
struct Packed {
  const int32_t* sums = nullptr;  ///< Of each output's weights; then of those of its heavier sign, in magnitude.
  const uint8_t* data = nullptr;
  Ref computed_sums;
  Ref computed_data;
};

/// A `QuantizedConv` or `QuantizedMatMul`.
struct PackedLayer {
  const Node* node = nullptr;
  QuantScale input;
  QuantizedResult result;
  WeightLayout weights;
  ZeroPoint zero_point;

  /// Whether the bias and the parameters of the weights are constants, as `of` needs.
  static bool has_known_parameters(const Lowering& plan, const Node& node);
  static PackedLayer of(Lowering& plan, const Node& node, const QuantScale& input, const QuantizedResult& result,
                        WeightLayout weights);

  /// A form of constant weights, made once. `make` gives a tensor of bytes, or none if the form does not fit them.
  std::optional<Packed> packed(const Lowering& plan, const std::string& form,
                               const std::function<Tensor(const uint8_t* weights)>& make) const;
  /// For sums over inputs that are `offset` higher than their quantised values.
  LayerScaling scaling(Lowering& plan, const Packed& packed, int offset) const;
};

/// How a product walks the depth of a layer: as runs of adjacent taps, each padded to whole steps.
struct PanelShape {
  int64_t groups = 1;
  int64_t run_taps = 1;
  bool as_int16 = false;
  int64_t segments = 0;
  int64_t run_bytes = 0;
  int64_t step_bytes = 0;
  int64_t group_outputs = 0;
  /// Taken from each weight, so that it fits a byte. The sums get it back, times the sum of their row.
  int weight_offset = 0;

  static PanelShape of(const Kernels& kernels, const WeightLayout& weights, int64_t groups, int64_t run_taps,
                       bool as_int16);
  int64_t panel_bytes() const { return segments * run_bytes * panel_outputs; }
  int64_t group_panels() const { return ceil_div(group_outputs, panel_outputs); }
  int64_t bytes() const { return groups * group_panels() * panel_bytes(); }
};

/// Fills `panels`. Returns false if a product of bytes would not be exact with these weights.
bool pack_panels(const Kernels& kernels, const WeightLayout& layout, const uint8_t* weights, const PanelShape& shape,
                 uint8_t* panels) noexcept;
void sum_weights(const WeightLayout& layout, const uint8_t* weights, int32_t* sums) noexcept;

}  // namespace plumb::cpu::int8
