#include "compiler/quantize/judge.h"

#include <algorithm>
#include <numeric>

#include "compiler/quantize/error_meter.h"
#include "compiler/quantize/runner.h"
#include "runtime/core/dtype.h"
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

class Judge::Meters {
 public:
  explicit Meters(const Judge& judge) : judge_(judge), errors_(judge.taps_.size()), tallies_(judge.watches_.size()) {}

  void add(const std::vector<Tensor>& got, const std::vector<Tensor>& want) {
    for (size_t i = 0; i < errors_.size(); ++i) errors_[i].add(got[i], want[i]);
    for (size_t i = 0; i < tallies_.size(); ++i) {
      const Watch& watch = judge_.watches_[i];
      Tally& tally = tallies_[i];
      if (watch.ranking) tally.ties.add(got[watch.output], want[watch.output], want[watch.scores], *watch.ranking);
      const size_t scores = watch.ranking ? watch.scores : watch.output;
      const std::optional<Ints> classes = top_classes(got[scores]);
      const std::optional<Ints> right = top_classes(want[scores]);
      if (!classes || !right || classes->size() != right->size() || (!watch.ranking && watch.judged[0] != watch.output))
        continue;
      tally.classes.insert(tally.classes.end(), classes->begin(), classes->end());
      tally.float_classes.insert(tally.float_classes.end(), right->begin(), right->end());
    }
  }

  std::vector<Int8Output> results(const Ints& labels = {}) const {
    std::vector<Int8Output> outputs;
    for (size_t i = 0; i < tallies_.size(); ++i) outputs.push_back(result(i, labels));
    return outputs;
  }

 private:
  struct Tally {
    TieMeter ties;
    Ints classes;
    Ints float_classes;
  };

  static double share_equal(const Ints& a, const Ints& b) {
    return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(), std::equal_to()) /
           static_cast<double>(a.size());
  }

  Int8Output result(size_t position, const Ints& labels) const {
    const Watch& watch = judge_.watches_[position];
    const Tally& tally = tallies_[position];
    std::vector<Int8Output> judged;
    for (const size_t tap : watch.judged) judged.push_back(errors_[tap].result());
    Int8Output output = std::ranges::min(judged, {}, [](const Int8Output& one) { return floor_margin({one}); });
    const TensorInfo& info = judge_.data_.network().signature.outputs[position];
    output.name = info.name;
    output.min_sqnr_db = judge_.options_.min_sqnr_db;
    for (const auto& [name, floor] : judge_.options_.output_min_sqnr_db) {
      if (info.is_called(name)) output.min_sqnr_db = floor;
    }
    if (watch.ranking) {
      output.agreement = tally.ties.agreement(output.min_sqnr_db);
      output.sqnr_db = std::min(output.sqnr_db, decibels(1, 1 - *output.agreement));
    } else if (!tally.classes.empty()) {
      output.agreement = share_equal(tally.classes, tally.float_classes);
    }
    if (!labels.empty() && labels.size() == tally.classes.size()) {
      output.float_accuracy = share_equal(tally.float_classes, labels);
      output.accuracy = share_equal(tally.classes, labels);
    }
    return output;
  }

  const Judge& judge_;
  std::vector<ErrorMeter> errors_;
  std::vector<Tally> tallies_;
};

Judge::Judge(const Calibrated& model, const Int8Options& options, const Data& data)
    : model_(model), options_(options), data_(data) {
  for (size_t i = 0; i < data.network().signature.outputs.size(); ++i) {
    const ValueId output = model.graph.outputs()[i];
    Watch watch = {tap(output), {}, ranking_behind(model.graph, output)};
    for (const ValueId value : values_to_judge(model.graph, output)) watch.judged.push_back(tap(value));
    if (watch.ranking) watch.scores = tap(watch.ranking->scores);
    watches_.push_back(std::move(watch));
  }
  Runner runner(model.graph, taps_);
  for (const Data::Sample& sample : data.held_out()) {
    truth_.emplace_back();
    for (const Tensor& output : runner.run(sample)) truth_.back().push_back(output.clone());
  }
}

size_t Judge::tap(ValueId value) {
  const size_t position = std::ranges::find(taps_, value) - taps_.begin();
  if (position == taps_.size()) taps_.push_back(value);
  return position;
}

Graph Judge::tapped(const Choice& choice) const {
  QdqGraph quantized = insert_qdq(model_, choice, Edges::Simulated);
  ValueIds taps = taps_;
  for (ValueId& value : taps) {
    const Constant* constant = model_.graph.constant(value);
    value = constant != nullptr ? quantized.graph.add_constant(constant->tensor()) : quantized.real_values[value];
  }
  return with_outputs(quantized.graph, taps);
}

std::vector<Int8Output> Judge::outputs(const Choice& choice, size_t samples) const {
  Runner runner(tapped(choice));
  Meters meters(*this);
  for (size_t sample = 0; sample < std::min(samples, truth_.size()); ++sample)
    meters.add(runner.run(data_.held_out()[sample]), truth_[sample]);
  return meters.results();
}

std::vector<Int8Output> Judge::verdict(const Choice& choice) const {
  if (!data_.is_validated()) return outputs(choice);
  Runner float_runner(model_.graph, taps_);
  Runner runner(tapped(choice));
  Meters meters(*this);
  data_.stream_judged([&](const Data::Sample& sample) { meters.add(runner.run(sample), float_runner.run(sample)); });
  return meters.results(options_.labels);
}

double Judge::varying_share() const {
  double most = 0;
  for (size_t i = 0; i < taps_.size(); ++i) {
    ErrorMeter meter;
    for (const std::vector<Tensor>& sample : truth_) meter.add(sample[i], sample[i]);
    if (is_float(truth_[0][i].dtype())) most = std::max(most, meter.varying_share());
  }
  return most;
}

std::vector<Int8Layer> Judge::layers(const Choice& choice) const {
  constexpr size_t most_samples = 16;
  const QdqGraph quantized = insert_qdq(model_, choice, Edges::Simulated);
  ValueIds taps = layer_results(model_.graph, model_.layers);
  Runner float_runner(model_.graph, taps);
  for (ValueId& tap : taps) tap = quantized.real_values[tap];
  Runner int8_runner(quantized.graph, taps);
  std::vector<InnerMeter> meters(taps.size());
  for (size_t sample = 0; sample < std::min(most_samples, truth_.size()); ++sample) {
    const std::vector<Tensor>& want = float_runner.run(data_.held_out()[sample]);
    const std::vector<Tensor>& got = int8_runner.run(data_.held_out()[sample]);
    for (size_t i = 0; i < meters.size(); ++i) meters[i].add(got[i], want[i]);
  }
  std::vector<Int8Layer> rows;
  for (size_t i = 0; i < meters.size(); ++i) {
    const WeightedLayer& layer = model_.layers[i];
    const Node& node = model_.graph.node(layer.node);

    rows.push_back({layer_name(model_.graph, node), std::string(node.op.name()), "", 0, 0, meters[i].cosine(),
                    meters[i].sqnr_db()});
    if (const auto wide = quantized.int16_scales.find(layer.node); wide != quantized.int16_scales.end()) {
      rows.back().scale = wide->second;
      rows.back().input_bits = 16;
    }
    if (std::count(choice.int8_layers.begin(), choice.int8_layers.end(), layer.node) == 0) continue;
    const Grid& grid = quantized.grids.at(layer.x);
    rows.back().scale = grid.scale;
    rows.back().clipped = model_.statistics.tensors.at(layer.x).share_outside(grid.range);
  }
  return rows;
}

}  // namespace plumb::quantize
