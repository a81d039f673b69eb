#include "compiler/quantize/layer_costs.h"

#include <algorithm>

#include "runtime/ops/convolution.h"

namespace plumb::quantize {
namespace {

// For one multiply-add.
constexpr double int8_product = 0.35;
constexpr double int16_product = 0.75;
constexpr double depthwise_product = 3;

// For one element.
constexpr double float_result = 8;
constexpr double int8_result = 6;
constexpr double widening = 2;
constexpr double quantizing = 5;
constexpr double quantizing_to_int16 = 16;
/// Of a layer with so few rows that its time goes to reading the weights.
constexpr double fewest_rows = 4;

double cost_of(const Calibrated& model, const WeightedLayer& layer, LayerPrecision precision, bool reads_int8,
               bool gives_int8) {
  const auto input = model.statistics.layer_inputs.find(layer.node);
  if (input == model.statistics.layer_inputs.end()) return 0;
  const double pixels = static_cast<double>(input->second.count) / static_cast<double>(model.statistics.samples);
  const auto* conv = model.graph.node(layer.node).op.as<Conv>();
  const double rows = pixels / static_cast<double>(conv != nullptr ? element_count(conv->window.strides) : 1);
  const double products = std::max(rows, fewest_rows) * static_cast<double>(layer.weights.size());
  const double inputs = pixels * static_cast<double>(layer.inputs());
  const double outputs = rows * static_cast<double>(layer.outputs());
  const double each_product = layer.is_depthwise()                 ? depthwise_product
                              : precision == LayerPrecision::Int8  ? int8_product
                              : precision == LayerPrecision::Int16 ? int16_product
                                                                   : 1;
  if (precision == LayerPrecision::Float) return products * each_product + outputs * float_result;
  const double each_input = precision == LayerPrecision::Int16 ? quantizing_to_int16 : reads_int8 ? 0 : quantizing;
  return products * each_product + inputs * each_input + outputs * (gives_int8 ? int8_result : float_result + widening);
}

}  // namespace

double layer_cost(const Calibrated& model, const WeightedLayer& layer, LayerPrecision precision, bool is_chained) {
  return cost_of(model, layer, precision, is_chained, is_chained);
}

double modelled_speedup(const Calibrated& model, const Choice& choice) {
  const Int8Placement placement = place(model.graph, choice);
  // A clamp is part of the layer before it.
  std::vector<bool> stays_int8 = placement.only_int8;
  for (NodeId id = 0; id < model.graph.node_count(); ++id) {
    const Node& node = model.graph.node(id);
    if (placement.integer_nodes[id] && !is_layer(node.op)) stays_int8[node.inputs[0]] = true;
  }
  double in_float = 1;
  double chosen = 1;
  for (const WeightedLayer& layer : model.layers) {
    const bool is_wide = std::ranges::find(choice.int16_layers, layer.node) != choice.int16_layers.end();
    const LayerPrecision precision = placement.integer_nodes[layer.node] ? LayerPrecision::Int8
                                     : is_wide                           ? LayerPrecision::Int16
                                                                         : LayerPrecision::Float;
    in_float += layer_cost(model, layer, LayerPrecision::Float);
    chosen += cost_of(model, layer, precision, layer.x != no_value && placement.only_int8[layer.x],
                      stays_int8[model.graph.node(layer.node).outputs[0]]);
  }
  return in_float / chosen;
}

}  // namespace plumb::quantize
