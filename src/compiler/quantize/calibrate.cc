#include "compiler/quantize/calibrate.h"

#include <algorithm>

#include "compiler/quantize/equalize.h"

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

/// Nothing shows the range of an input that is always 0, as a recurrent state in the samples often is. Returns whether
/// there was such a layer.
bool keep_unseen_layers_in_float(Calibrated& model) {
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

}  // namespace

Choice fullest_choice(const Graph& graph, const std::vector<WeightedLayer>& layers, size_t true_inputs,
                      const Int8Options& options) {
  Choice choice{{}, options.keep_float};
  for (const WeightedLayer& layer : layers) {
    if (layer.obstacle.empty()) choice.int8_layers.push_back(layer.node);
  }
  ValueIds& edges = choice.int8_edges;
  if (options.int8_inputs)
    edges.assign(graph.inputs().begin(), graph.inputs().begin() + static_cast<ptrdiff_t>(true_inputs));
  for (const ValueId output : graph.outputs()) {
    // An input that is passed through is whatever the inputs are.
    if (options.int8_outputs && graph.producer(output) != nullptr) edges.push_back(output);
  }
  std::erase_if(edges, [&](ValueId value) { return graph.type(value).dtype != DType::Float32; });
  return choice;
}

Calibrated calibrate(Graph graph, size_t true_inputs, const Data& data, const Int8Options& options) {
  Calibrated model{std::move(graph)};
  const auto observe_model = [&] {
    model.layers = find_layers(model.graph, options.keep_float);
    Int8Placement placement;
    do {
      placement = place(model.graph, fullest_choice(model.graph, model.layers, true_inputs, options));
      model.statistics = observe(model.graph, model.layers, placement.quantized, data);
    } while (keep_unseen_layers_in_float(model));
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
