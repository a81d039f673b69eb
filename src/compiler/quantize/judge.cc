#include "compiler/quantize/judge.h"

#include <algorithm>

#include "compiler/quantize/error_meter.h"
#include "compiler/quantize/runner.h"
#include "runtime/ops/elementwise.h"

namespace plumb::quantize {
namespace {

/// Each layer's result after its activation, which is the tensor that an int8 layer really writes.
ValueIds layer_results(const Graph& graph, const std::vector<WeightedLayer>& layers) {
  const std::vector<int> uses = count_uses(graph);
  std::map<ValueId, ValueId> activated;
  for (const Node& node : graph.nodes()) {
    if (node.op.as<Unary>() != nullptr && uses[node.inputs[0]] == 1) activated[node.inputs[0]] = node.outputs[0];
  }
  ValueIds results;
  for (const WeightedLayer& layer : layers) {
    const ValueId sum = graph.node(layer.node).outputs[0];
    results.push_back(activated.contains(sum) ? activated.at(sum) : sum);
  }
  return results;
}

}  // namespace

Judge::Judge(const Calibrated& model, const Signature& signature, const Data& data)
    : model_(model), signature_(signature), data_(data) {
  Runner runner(model.graph);
  for (const Data::Sample& sample : data.held_out()) {
    truth_.emplace_back();
    for (const Tensor& output : runner.run(sample)) truth_.back().push_back(output.clone());
  }
}

std::vector<Int8Output> Judge::outputs(const Choice& choice, size_t samples) const {
  Runner runner(insert_qdq(model_, choice, Edges::Simulated).graph);
  std::vector<ErrorMeter> meters(signature_.outputs.size());
  for (size_t sample = 0; sample < std::min(samples, truth_.size()); ++sample) {
    const std::vector<Tensor>& got = runner.run(data_.held_out()[sample]);
    for (size_t i = 0; i < meters.size(); ++i) meters[i].add(got[i], truth_[sample][i]);
  }
  std::vector<Int8Output> results;
  for (size_t i = 0; i < meters.size(); ++i) {
    results.push_back(meters[i].result());
    results.back().name = signature_.outputs[i].name;
  }
  return results;
}

std::vector<Int8Layer> Judge::layers(const Choice& choice) const {
  constexpr size_t most_samples = 16;
  const QdqGraph quantized = insert_qdq(model_, choice, Edges::Simulated);
  ValueIds taps = layer_results(model_.graph, model_.layers);
  Runner float_runner(model_.graph, taps);
  for (ValueId& tap : taps) tap = quantized.real_values[tap];
  Runner int8_runner(quantized.graph, taps);
  std::vector<ErrorMeter> meters(taps.size());
  for (size_t sample = 0; sample < std::min(most_samples, truth_.size()); ++sample) {
    const std::vector<Tensor>& want = float_runner.run(data_.held_out()[sample]);
    const std::vector<Tensor>& got = int8_runner.run(data_.held_out()[sample]);
    for (size_t i = 0; i < meters.size(); ++i) meters[i].add(got[i], want[i], false);
  }
  std::vector<Int8Layer> rows;
  for (size_t i = 0; i < meters.size(); ++i) {
    const WeightedLayer& layer = model_.layers[i];
    const Node& node = model_.graph.node(layer.node);
    const Int8Output measured = meters[i].result();
    rows.push_back(
        {layer_name(model_.graph, node), std::string(node.op.name()), "", 0, 0, measured.cosine, measured.sqnr_db});
    if (std::count(choice.int8_layers.begin(), choice.int8_layers.end(), layer.node) == 0) continue;
    const Grid& grid = quantized.grids.at(layer.x);
    rows.back().scale = grid.scale;
    rows.back().clipped = model_.statistics.tensors.at(layer.x).share_outside(grid.range);
  }
  return rows;
}

}  // namespace plumb::quantize
