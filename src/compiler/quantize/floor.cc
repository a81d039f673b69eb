#include "compiler/quantize/floor.h"

#include <algorithm>
#include <bit>

#include "compiler/quantize/error_meter.h"

namespace plumb::quantize {
namespace {

/// Ranking runs the model once per layer and sample, so a large model is ranked on few samples.
size_t samples_for_ranking(const Calibrated& model, const Choice& choice, const Data& data) {
  constexpr double affordable_products = 4e11;
  double products = 1;
  for (const WeightedLayer& layer : model.layers) {
    if (!layer.obstacle.empty()) continue;
    const auto positions = static_cast<double>(model.statistics.layer_inputs.at(layer.node).count);
    products += positions * static_cast<double>(layer.weights.size()) / static_cast<double>(data.calibration_count());
  }
  const double samples = affordable_products / products / static_cast<double>(choice.int8_layers.size());
  return static_cast<size_t>(std::clamp(samples, 2.0, 64.0));
}

}  // namespace

Retreat retreat_to_floor(const Calibrated& model, const Choice& fullest, double floor_db, const Judge& judge,
                         const Data& data) {
  std::vector<NodeId> worst_first = fullest.int8_layers;
  const int64_t count = std::ssize(worst_first);
  if (count < 2) return {fullest};
  const int64_t trials = count + static_cast<int64_t>(std::bit_width(worst_first.size()));
  int64_t done = 0;

  std::map<NodeId, double> alone_db;
  const size_t samples = samples_for_ranking(model, fullest, data);
  for (const NodeId layer : worst_first) {
    alone_db[layer] = kept_floor(judge.outputs({{layer}, fullest.keep_float}, samples));
    data.report_progress(++done, trials);
  }
  std::stable_sort(worst_first.begin(), worst_first.end(),
                   [&](NodeId a, NodeId b) { return alone_db.at(a) < alone_db.at(b); });

  const auto without_worst = [&](int64_t returned) {
    return Choice{{worst_first.begin() + returned, worst_first.end()}, fullest.keep_float, fullest.int8_edges};
  };
  int64_t too_few = 0;
  int64_t enough = count - 1;
  while (enough - too_few > 1) {
    const int64_t middle = (too_few + enough) / 2;
    (kept_floor(judge.outputs(without_worst(middle))) >= floor_db ? enough : too_few) = middle;
    data.report_progress(++done, trials);
  }
  data.report_progress(trials, trials);
  Retreat retreat{without_worst(enough), std::move(alone_db)};
  for (const NodeId layer : retreat.choice.int8_layers) retreat.alone_db.erase(layer);
  return retreat;
}

}  // namespace plumb::quantize
