#include "tools/verify/diagnosis/fit.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "runtime/core/convert.h"
#include "tools/verify/compare.h"

namespace plumb {
namespace {

/// Float32's own rounding. No cause is believed for what it recovers below this.
constexpr double least_misfit = 1e-6;
/// 9 dB.
constexpr double most_rough_misfit = 0.35;
/// Fewer values are roughly like many things by chance.
constexpr size_t fewest_values = 8;

Rest rest_of(const Values& got, const Expectation& wanted, const Gap& gap, double misfit) {
  if (gap.error() < 1 && wanted.is_met_by(got)) return Rest::Nothing;
  if (gap.worst <= wanted.slack) return Rest::Nothing;
  if (wanted.noises.fp16.covers(gap, got.size())) return Rest::Fp16Noise;
  if (wanted.noises.int8.covers(gap, got.size())) return Rest::Int8Noise;
  return misfit <= most_rough_misfit && got.size() >= fewest_values ? Rest::Rough : Rest::Unexplained;
}

bool has_few_levels(const Values& values) {
  std::set<double> levels;
  for (size_t i = 0; i < values.size() && levels.size() < 4; ++i) levels.insert(values[i]);
  return levels.size() < std::min<size_t>(4, values.size());
}

/// For a `fit` that is more complex than its `rival`.
bool earns_its_causes(const Fit& fit, const Fit& rival) {
  constexpr double each_further_db = 3;
  if (rival.is_noise() && rival.is_blunt) return false;
  if (fit.rest == Rest::Nothing && !rival.is_noise() && fit.misfit < rival.misfit / 2) return true;
  const double spread = std::isfinite(rival.misfit) ? rival.gap.spread : fit.gap.spread;
  return gain_db(fit.misfit, rival.misfit) >= needed_gain_db(standing_of(rival), fit.rest, spread) +
                                                  each_further_db * (fit.complexity - rival.complexity - 1);
}

}  // namespace

bool Noise::covers(const Gap& gap, size_t count) const {
  // However noisy a model is, data that has lost the shape of sizeable values is no answer.
  const bool is_lost = gap.cosine < 0.7 && gap.scale > 0.1;
  // Noise touches most elements, and a fault often just one channel.
  const bool is_spread = 4 * static_cast<double>(gap.moved) >= moved_share * static_cast<double>(count);
  return !is_lost && is_spread && gap.worst <= worst && gap.rms <= rms;
}

Expectation Expectation::of(const Tensor& tensor, double slack, Noises noises) {
  // Correct runtimes round a requantisation differently.
  const bool is_byte = tensor.dtype() == DType::Int8 || tensor.dtype() == DType::UInt8;
  // Their Sigmoid and Tanh are exact to a step of 1.0, however small the result.
  const double approximation = std::min(2.5e-7, 0.01 * largest_magnitude(tensor));
  return {to_doubles(tensor), tensor.shape(), tensor.dtype(), std::max(slack, is_byte ? 1 : approximation),
          std::move(noises)};
}

bool Expectation::is_met_by(const Values& got) const {
  if (got.size() != values.size()) return false;
  // Other runtimes' files often hold float32 whatever the model's type.
  const Values allowed = allowed_errors(values, shape, tolerance_of(dtype == DType::Float64 ? DType::Float32 : dtype));
  for (size_t i = 0; i < got.size(); ++i) {
    if (distance(got[i], values[i]) > allowed[i] + slack) return false;
  }
  return true;
}

Fit Fit::plain(const Values& got, const Expectation& wanted) {
  if (got.size() != wanted.values.size()) return {};
  const Gap gap = gap_between(got, wanted.values);
  const double misfit = gap.rms == 0 ? 0 : std::isfinite(gap.rms) ? gap.rms / variation_of(got) : HUGE_VAL;
  const Rest rest = rest_of(got, wanted, gap, misfit);
  return {{},
          0,
          rest,
          misfit,
          gap,
          got,
          got,
          rest == Rest::Int8Noise && gap.rms > wanted.noises.int8.simulated_rms,
          has_few_levels(got)};
}

Fit& Fit::after(Cause cause, int fitted_figures) {
  causes.insert(causes.begin(), std::move(cause));
  complexity += 1 + 0.25 * fitted_figures;
  return *this;
}

double variation_of(const Values& values) {
  double count = 0;
  double mean = 0;
  double squares = 0;
  for (const double value : values) {
    if (!(std::abs(value) < mask_magnitude)) continue;
    const double step = value - mean;
    mean += step / ++count;
    squares += step * (value - mean);
  }
  const double variance = squares / std::max(count, 1.0);
  return std::sqrt(variance == 0 || values.size() < fewest_values ? variance + mean * mean : variance);
}

double gain_db(double misfit, double former) {
  return misfit == former ? 0 : 20 * std::log10(std::max(former, least_misfit) / std::max(misfit, least_misfit));
}

Standing standing_of(const Fit& fit) {
  return !fit.is_noise() ? Standing::Wrong : fit.is_marginal ? Standing::MarginalNoise : Standing::Noise;
}

double needed_gain_db(Standing former, Rest rest, double spread) {
  // Among a hundred causes, one recovers some of any error by chance, and the more so the fewer values share it.
  spread = std::max(spread, 1.0);
  if (former != Standing::Wrong) return std::min(4 + (former == Standing::Noise ? 120 : 48) / spread, 70.0);
  return (rest <= Rest::Int8Noise ? 3 : 6) + 24 / spread;
}

bool is_better(const Fit& fit, const Fit& rival) {
  if (!fit.holds() && (!fit.causes.empty() || rival.holds() || fit.read.empty())) return false;
  if (!rival.holds() && rival.read.empty()) return true;
  if (fit.complexity > rival.complexity) return earns_its_causes(fit, rival);
  if (fit.complexity < rival.complexity) return !earns_its_causes(rival, fit);
  return (fit.holds() && !rival.holds()) || gain_db(fit.misfit, rival.misfit) > 0.5;
}

void keep_better(Fit& best, Fit other) {
  if (is_better(other, best)) best = std::move(other);
}

}  // namespace plumb
