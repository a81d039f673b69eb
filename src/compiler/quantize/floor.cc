#include "compiler/quantize/floor.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/error_meter.h"
#include "compiler/quantize/layer_costs.h"
#include "runtime/core/format.h"
#include "runtime/ops/convolution.h"

namespace plumb::quantize {
namespace {

/// Ranking runs the model once per layer and sample, so a large model is ranked on few samples.
size_t samples_for_ranking(const Calibrated& model) {
  constexpr double affordable_products = 3e11;
  double products = 1;
  for (const WeightedLayer& layer : model.layers) products += layer_cost(model, layer, LayerPrecision::Float);
  const double samples = affordable_products / products / static_cast<double>(model.fullest.int8_layers.size());
  return static_cast<size_t>(std::clamp(samples, 3.0, 64.0));
}

struct Candidate {
  const WeightedLayer* layer = nullptr;
  double alone_db = 0;  ///< Past the floors.
  double saving = 0;

  /// As a share of the noise that the floors allow.
  static double harm_of(double margin_db) { return std::pow(10, -margin_db / 10); }
  double worth() const { return saving > 0 ? harm_of(alone_db) / saving : HUGE_VAL; }
};

}  // namespace

Ladder::Ladder(const Calibrated& model, const Judge& judge, const Data& data, bool allows_int16)
    : model_(model), judge_(judge) {
  using enum LayerPrecision;
  const Choice& fullest = model.fullest;
  const size_t samples = samples_for_ranking(model);
  const auto alone_db = [&](NodeId layer, LayerPrecision precision) {
    Choice choice = {.keep_float = fullest.keep_float};
    (precision == Int8 ? choice.int8_layers : choice.int16_layers) = {layer};
    return floor_margin(judge.outputs(choice, samples));
  };
  std::vector<Candidate> candidates;
  for (const WeightedLayer& layer : model.layers) {
    if (!layer.obstacle.empty()) continue;
    const double saving = layer_cost(model, layer, Float) - layer_cost(model, layer, Int8, !fullest.floats_between);
    candidates.push_back({&layer, alone_db(layer.node, Int8), saving});
    data.report_progress(std::ssize(candidates), std::ssize(fullest.int8_layers));
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const Candidate& one) { return std::pair(one.worth(), -one.alone_db); });
  for (size_t i = 0; i < candidates.size(); ++i) {
    const auto& [layer, db, saving] = candidates[i];
    const std::string reason = format("the floor: alone it has {:.1f} dB to spare", db);
    const double wide_saving = layer_cost(model, *layer, Float) - layer_cost(model, *layer, Int16);
    const bool may_widen = allows_int16 && i < std::max<size_t>(8, candidates.size() / 2) && wide_saving > 0 &&
                           saving > wide_saving && layer->groups == 1 &&
                           model.graph.node(layer->node).op.as<ConvTranspose>() == nullptr;
    const double wide_harm = may_widen ? Candidate::harm_of(alone_db(layer->node, Int16)) : HUGE_VAL;
    const double widening_worth = may_widen ? (Candidate::harm_of(db) - wide_harm) / (saving - wide_saving) : 0;
    if (widening_worth > candidates[i].worth()) {
      steps_.push_back({layer->node, false, widening_worth});
      steps_.push_back({layer->node, true, wide_harm / wide_saving, reason});
    } else {
      steps_.push_back({layer->node, true, candidates[i].worth(), reason});
    }
  }
  std::ranges::stable_sort(steps_, std::greater(), &Step::worth);
}

Retreat Ladder::after(size_t steps) const {
  Retreat retreat{model_.fullest};
  for (const Step& step : std::span(steps_).first(steps)) {
    std::erase(retreat.choice.int8_layers, step.layer);
    std::erase(retreat.choice.int16_layers, step.layer);
    if (step.to_float) retreat.reasons[step.layer] = step.reason;
    if (!step.to_float) retreat.choice.int16_layers.push_back(step.layer);
  }
  return retreat;
}

Retreat Ladder::climb(double margin_db) const {
  size_t too_few = 0;
  size_t enough = steps_.empty() ? 0 : steps_.size() - 1;
  while (enough > too_few + 1) {
    const size_t middle = (too_few + enough) / 2;
    (floor_margin(judge_.outputs(after(middle).choice)) >= margin_db ? enough : too_few) = middle;
  }
  return after(enough);
}

}  // namespace plumb::quantize
