#include "compiler/quantize/calibrate.h"

#include <algorithm>

#include "compiler/quantize/equalize.h"
#include "compiler/quantize/layer_costs.h"

namespace plumb::quantize {
namespace {

Range range_by(const Histogram& histogram, CalibrationMethod method, double percentile) {
  switch (method) {
    case CalibrationMethod::Percentile: return histogram.percentile_range(percentile);
    case CalibrationMethod::Entropy: return histogram.least_divergence_range();
    case CalibrationMethod::Mse: return histogram.least_error_range();
    default: return histogram.extremes();
  }
}

/// Returns whether there was such a layer.
bool keep_silent_layers_in_float(Calibrated& model) {
  bool found = false;
  for (WeightedLayer& layer : model.layers) {
    if (!layer.obstacle.empty()) continue;
    const Range range = model.statistics.tensors.at(layer.x).extremes();
    if (range.low != range.high) continue;
    layer.obstacle = "its input is 0 in every sample";
    found = true;
  }
  return found;
}

ValueIds unvarying_inputs(const Graph& graph, const Data& data) {
  ValueIds inputs;
  for (const size_t position : data.unvarying_inputs()) inputs.push_back(graph.inputs()[position]);
  return inputs;
}

/// Such as those of squeeze-and-excite, which add as much noise as any other.
void keep_tiny_layers_in_float(Calibrated& model) {
  constexpr double least_share_of_mean = 0.05;
  const auto cost_of = [&](const WeightedLayer& layer) { return layer_cost(model, layer, LayerPrecision::Float); };
  double total = 0;
  for (const WeightedLayer& layer : model.layers) total += cost_of(layer);
  for (WeightedLayer& layer : model.layers) {
    if (!layer.obstacle.empty() ||
        cost_of(layer) >= least_share_of_mean * total / static_cast<double>(model.layers.size()))
      continue;
    layer.obstacle = "the floor: it is too small to gain time";
    std::erase(model.fullest.int8_layers, layer.node);
  }
}

void add_obstacles(Calibrated& model, const ValueIds& unvarying, bool floats_between) {
  const std::vector<bool> unseen = unseen_values(model.graph, unvarying);
  for (WeightedLayer& layer : model.layers) {
    if (!layer.obstacle.empty()) continue;
    if (floats_between && layer.is_depthwise()) layer.obstacle = "the floor: its channels need their own ranges";
    if (unseen[layer.x]) layer.obstacle = "it reads an input that is the same in every sample, so its range is unknown";
  }
}

Choice fullest_choice(const Calibrated& model, const Data& data, const Int8Options& options, bool floats_between) {
  const Graph& graph = model.graph;
  Choice choice{.keep_float = options.keep_float,
                .floats_between = floats_between,
                .unvarying_inputs = unvarying_inputs(graph, data)};
  for (const WeightedLayer& layer : model.layers) {
    if (layer.obstacle.empty()) choice.int8_layers.push_back(layer.node);
  }
  ValueIds& edges = choice.int8_edges;
  if (options.int8_inputs)
    edges.assign(graph.inputs().begin(), graph.inputs().begin() + std::ssize(data.network().signature.inputs));
  for (const ValueId output : graph.outputs()) {
    // An input that is passed through is whatever the inputs are.
    if (options.int8_outputs && graph.producer(output) != nullptr) edges.push_back(output);
  }
  std::erase_if(edges, [&](ValueId value) { return graph.type(value).dtype != DType::Float32; });
  return choice;
}

}  // namespace

Calibrated calibrate(Graph graph, const Data& data, const Int8Options& options, bool floats_between) {
  Calibrated model{std::move(graph)};
  const auto observe_model = [&] {
    model.layers = find_layers(model.graph, options.keep_float);
    add_obstacles(model, unvarying_inputs(model.graph, data), floats_between);
    Int8Placement placement;
    do {
      model.fullest = fullest_choice(model, data, options, floats_between);
      placement = place(model.graph, model.fullest);
      model.statistics = observe(model.graph, model.layers, placement.quantized, data);
    } while (keep_silent_layers_in_float(model));
    if (floats_between) keep_tiny_layers_in_float(model);
    return placement;
  };
  const Int8Placement placement = observe_model();
  // Encodings are applied to the source's own tensors, so those have to keep their values.
  if (!options.encodings_path.empty()) return model;
  if (std::optional<Graph> equalized = equalize(model.graph, model.layers, model.statistics, placement)) {
    model.graph = std::move(*equalized);
    observe_model();
  }
  return model;
}

void choose_ranges(Calibrated& model, CalibrationMethod method, double percentile) {
  const ValueIds& outputs = model.graph.outputs();
  for (const auto& [value, histogram] : model.statistics.tensors) {
    // An output's rare large values are its answer.
    const bool is_output = std::find(outputs.begin(), outputs.end(), value) != outputs.end();
    model.ranges[value] = is_output ? histogram.extremes() : range_by(histogram, method, percentile);
  }
}

}  // namespace plumb::quantize
