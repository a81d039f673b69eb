#include "compiler/quantize/qdq.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/quantize/equalize.h"
#include "compiler/quantize/weights.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/quantize.h"

namespace plumb::quantize {
namespace {

std::map<ValueId, Grid> choose_grids(const Calibrated& model, const Int8Placement& placement) {
  std::map<ValueId, Range> shared;
  for (const auto& [value, range] : model.ranges) {
    if (!placement.quantized[value]) continue;
    Range& all = shared[placement.scale_owner[value]];
    all = {std::min(all.low, range.low), std::max(all.high, range.high)};
  }
  std::map<ValueId, Grid> grids;
  for (ValueId value = 0; value < model.graph.value_count(); ++value) {
    if (placement.quantized[value]) grids[value] = Grid::over(shared.at(placement.scale_owner[value]));
  }
  return grids;
}

/// The weights' scales times the input's, for an input that counts in steps.
Tensor sum_scales(const QuantizedWeights& weights) {
  const std::span<const float> scales = weights.bias_scales.values<float>().first(weights.scales.size());
  return Tensor::from(weights.scales.shape(), std::vector(scales.begin(), scales.end()));
}

class QdqWriter {
 public:
  QdqWriter(const Calibrated& model, const Choice& choice, Edges edges)
      : model_(model), from_(model.graph), placement_(place(from_, choice)), grids_(choose_grids(model, placement_)) {
    if (edges == Edges::Exposed) exposed_ = choice.int8_edges;
    for (const WeightedLayer& layer : model.layers) layers_[layer.node] = &layer;
    const std::vector<int> uses = count_uses(from_);
    for (const NodeId id : choice.int8_layers) {
      if (const ValueId x = layers_.at(id)->x; uses[x] == 1 && !placement_.only_int8[x]) fold_scale(x);
    }
    for (const NodeId id : choice.int16_layers) int16_scales_[id] = 0;
  }

  QdqGraph write() {
    for (const ValueId input : from_.inputs()) add_input(input);
    for (NodeId id = 0; id < from_.node_count(); ++id) add_node(id);
    for (const ValueId output : from_.outputs())
      to_.add_output(is_exposed(output) ? quantized_.at(output) : read(output));
    ValueIds real_values(from_.value_count(), no_value);
    for (ValueId value = 0; value < from_.value_count(); ++value) {
      if (from_.constant(value) == nullptr) real_values[value] = read(value);
    }
    return {std::move(to_), std::move(real_values), std::move(grids_), std::move(int16_scales_)};
  }

 private:
  bool is_exposed(ValueId value) const { return std::find(exposed_.begin(), exposed_.end(), value) != exposed_.end(); }

  /// Factors that equalise a layer's input can divide it by its scale too, which spares each element a division.
  void fold_scale(ValueId x) {
    const ValueId factors = equalizing_factors(from_, x);
    if (factors == no_value) return;
    Tensor divided = from_.constant(factors)->tensor().clone();
    for (float& factor : divided.values<float>()) factor /= grids_.at(x).scale;
    map_.set(factors, to_.add_constant(std::move(divided)));
    in_steps_.insert(x);
  }

  ValueId read(ValueId value, bool by_integer_node = false) {
    if (value == no_value) return no_value;
    const bool rounded = placement_.quantized[value] && (by_integer_node || placement_.only_int8[value]);
    return rounded ? dequantized_.at(value) : map_.get(value);
  }

  void add_input(ValueId input) {
    if (is_exposed(input)) {
      quantized_[input] = to_.add_input({DType::Int8, from_.type(input).shape});
    } else {
      map_.copy_as_input(input);
    }
    add_rounding(input);
    if (is_exposed(input)) map_.set(input, dequantized_.at(input));
  }

  void add_rounding(ValueId value) {
    if (!placement_.quantized[value]) return;
    const Grid& grid = grids_.at(value);
    const ValueId scale = to_.add_constant(Tensor::scalar(in_steps_.contains(value) ? 1.0F : grid.scale));
    const ValueId zero_point = to_.add_constant(Tensor::scalar(grid.zero_point));
    if (!quantized_.contains(value)) {
      quantized_[value] = to_.add_node(Quantize{DType::Int8}, {map_.get(value), scale, zero_point})[0];
    }
    dequantized_[value] = to_.add_node(Dequantize{}, {quantized_[value], scale, zero_point})[0];
  }

  ValueId add_stored(const Tensor& quantized, const Tensor& scales, int64_t axis) {
    const ValueIds inputs = {to_.add_constant(quantized), to_.add_constant(scales),
                             to_.add_constant(Tensor::zeros(quantized.dtype(), scales.shape()))};
    return to_.add_node(Dequantize{axis}, inputs)[0];
  }

  ValueIds layer_operands(const WeightedLayer& layer, ValueId x, const QuantizedWeights& weights) {
    const ValueId filter =
        add_stored(weights.quantized, in_steps_.contains(layer.x) ? sum_scales(weights) : weights.scales, weights.axis);
    for (const SourceTensor& source : from_.value(from_.node(layer.node).input(1)).sources)
      to_.add_source(filter, source);
    return {x, filter, add_stored(weights.bias, weights.bias_scales, 0)};
  }

  QuantizedWeights weights_of(const WeightedLayer& layer, float input_scale, WeightLimit limit) const {
    // Each output of a transposed convolution sees only some of the taps, so one bias cannot correct them all.
    return quantize_weights(layer, input_scale, model_.statistics.layer_inputs.at(layer.node),
                            from_.node(layer.node).op.as<ConvTranspose>() == nullptr, limit);
  }

  ValueIds int8_operands(const WeightedLayer& layer) {
    return layer_operands(layer, read(layer.x, true), weights_of(layer, grids_.at(layer.x).scale, WeightLimit::Pairs));
  }

  ValueIds int16_operands(const WeightedLayer& layer) {
    // There are bits to spare for values that the samples did not reach.
    constexpr float headroom = 4;
    const float step = int16_scales_[layer.node] =
        std::max(headroom * std::ranges::max(model_.statistics.layer_inputs.at(layer.node).peak) / 32767, 1e-20F);
    const ValueId scale = to_.add_constant(Tensor::scalar(step));
    const ValueId zero_point = to_.add_constant(Tensor::scalar(int16_t{0}));
    const ValueId steps = to_.add_node(Quantize{DType::Int16}, {read(layer.x), scale, zero_point})[0];
    return layer_operands(layer, to_.add_node(Dequantize{}, {steps, scale, zero_point})[0],
                          weights_of(layer, step, WeightLimit::Int16Sums));
  }

  void add_node(NodeId id) {
    const Node& node = from_.node(id);
    const bool is_integer = placement_.integer_nodes[id];
    ValueIds inputs;
    if (is_integer && layers_.contains(id)) {
      inputs = int8_operands(*layers_.at(id));
    } else if (int16_scales_.contains(id)) {
      inputs = int16_operands(*layers_.at(id));
    } else {
      for (const ValueId input : node.inputs) inputs.push_back(read(input, is_integer));
    }
    map_.set(node.outputs, to_.add_node(node.op, std::move(inputs), node.origin));
    for (const ValueId output : node.outputs) add_rounding(output);
  }

  const Calibrated& model_;
  const Graph& from_;
  Int8Placement placement_;
  std::map<ValueId, Grid> grids_;
  ValueIds exposed_;
  std::map<NodeId, const WeightedLayer*> layers_;
  Graph to_;
  ValueMap map_{from_, to_};
  std::map<ValueId, ValueId> quantized_;
  std::map<ValueId, ValueId> dequantized_;
  std::set<ValueId> in_steps_;
  std::map<NodeId, float> int16_scales_;
};

}  // namespace

Grid Grid::over(Range range) {
  const double width = static_cast<double>(range.high) - range.low;
  // A tensor that was always zero may still be small rather than zero later.
  const auto scale = static_cast<float>((width > 1e-20 ? width : 1) / 255);
  return {range, scale, static_cast<int8_t>(std::clamp(std::lrint(-range.low / scale) - 128, -128L, 127L))};
}

QdqGraph insert_qdq(const Calibrated& model, const Choice& choice, Edges edges) {
  return QdqWriter(model, choice, edges).write();
}

}  // namespace plumb::quantize
