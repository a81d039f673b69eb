#include "tools/verify/diagnosis/feed_search.h"

#include <algorithm>

#include "compiler/quantize/runner.h"
#include "runtime/core/convert.h"
#include "tools/verify/diagnosis/layouts.h"
#include "tools/verify/diagnosis/piece.h"

namespace plumb {
namespace {

/// Each further assumption about the data must recover 3 dB.
constexpr double penalty = 1.4;

/// Some of a dump's values, and where in one of the model's tensors they belong if it is stored in a certain way.
struct Probe {
  size_t tensor = 0;
  Ints positions;
  Values got;
  double factor = 1;

  /// Up to a factor and an offset too, if there are enough values to tell.
  double misfit(const Values& predicted) const {
    if (positions.empty() || std::ranges::max(positions) >= std::ssize(predicted)) return HUGE_VAL;
    Values picked;
    for (const int64_t position : positions) picked.push_back(predicted[position]);
    const double rms = gap_between(got, picked).rms;
    const double plain = rms == 0 ? 0 : rms / variation_of(got);
    const double correlation = got.size() < 6 ? 0 : fit_line(picked, got).correlation;
    const double scaled =
        correlation > 0 ? penalty * std::sqrt(std::max(0.0, 1 - correlation * correlation)) : HUGE_VAL;
    return factor * std::min(std::isnan(plain) ? HUGE_VAL : plain, scaled);
  }
};

void add_probes(const Case& one, const Tensor& tensor, size_t index, double factor, std::vector<Probe>& probes) {
  for (const Values& got : one.dump->readings(tensor.size(), tensor.dtype())) {
    if (std::ssize(got) == tensor.size()) {
      Probe& probe =
          probes.emplace_back(Probe{index, sample_positions(tensor.size(), factor == 1 ? 32768 : 4096), {}, factor});
      for (const int64_t position : probe.positions) probe.got.push_back(got[position]);
    }
    if (factor > 1 && std::ssize(got) == tensor.size()) continue;
    for (const Layout& layout : plausible_layouts(tensor.shape(), std::ssize(got))) {
      if (layout.size != std::ssize(got)) continue;
      Probe& probe = probes.emplace_back(Probe{index, sample_positions(tensor.size(), 2048), {}, factor * penalty});
      for (const int64_t position : probe.positions) probe.got.push_back(got[layout.place_of(position)]);
    }
  }
}

/// With every input of the graph, in order.
Piece whole_piece(const Truth& truth, const ValueIds& results) {
  Replay replay = truth.replay(results, {});
  for (const ValueId input : truth.graph().inputs()) replay.given.emplace(input, truth.tensor(input));
  return {replay, results};
}

}  // namespace

double weight_of(int64_t size) { return static_cast<double>(std::min<int64_t>(size, 64)); }

Feed search_feeds(const std::vector<const Case*>& suspects, const Truth& truth, const std::vector<TensorInfo>& declared,
                  const Feeding& feeding) {
  ValueIds values;
  std::vector<std::vector<Probe>> probes(suspects.size());
  double count = 0;
  for (size_t i = 0; i < suspects.size(); ++i) {
    const auto add = [&](ValueId value, double factor) {
      const size_t index = std::ranges::find(values, value) - values.begin();
      if (index == values.size()) values.push_back(value);
      add_probes(*suspects[i], truth.tensor(value), index, factor, probes[i]);
    };
    add(suspects[i]->target.value, 1);
    for (const Alternative& other : suspects[i]->alternatives) add(other.value, penalty);
    count += weight_of(truth.tensor(suspects[i]->target.value).size());
  }
  const Piece piece = whole_piece(truth, values);
  quantize::Runner runner(piece.graph);
  const Misfit misfit = [&](const std::vector<Tensor>& inputs) {
    std::vector<Values> results;
    for (const Tensor& result : unless_refused([&] { return runner.run(inputs); }))
      results.push_back(to_doubles(result));
    if (results.empty()) return HUGE_VAL;
    double logarithms = 0;
    for (size_t i = 0; i < suspects.size(); ++i) {
      // Beyond this, one wrong answer is no nearer than another.
      double least = 10;
      for (const Probe& probe : probes[i]) least = std::min(least, probe.misfit(results[probe.tensor]));
      logarithms += weight_of(truth.tensor(suspects[i]->target.value).size()) * std::log(std::max(least, 1e-6));
    }
    return std::exp(logarithms / count);
  };
  return likeliest_feed(declared, piece.inputs, feeding, misfit, 2.5 + 48 / count);
}

std::optional<Truth> fed_with(const Truth& truth, const std::vector<Tensor>& inputs) {
  ValueIds values;
  for (ValueId value = 0; value < truth.graph().value_count(); ++value) {
    if (truth.graph().constant(value) == nullptr) values.push_back(value);
  }
  return unless_refused([&]() -> std::optional<Truth> {
    Piece piece = whole_piece(truth, values);
    piece.inputs = inputs;
    const std::vector<Tensor> tensors = piece.run();
    Truth::Observed all;
    for (size_t i = 0; i < values.size(); ++i) all[values[i]] = tensors[i];
    return truth.with_tensors(std::move(all));
  });
}

}  // namespace plumb
