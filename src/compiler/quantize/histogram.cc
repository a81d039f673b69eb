#include "compiler/quantize/histogram.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace plumb::quantize {
namespace {

constexpr int steps = 255;

float bounded(float value, Range domain) {
  return std::isfinite(value) ? std::min(std::max(value, domain.low), domain.high) : 0;
}

}  // namespace

void Histogram::add(std::span<const float> values, Range domain) {
  Range extremes = extremes_;
  for (const float value : values) {
    extremes = {std::min(extremes.low, bounded(value, domain)), std::max(extremes.high, bounded(value, domain))};
  }
  extremes_ = extremes;
  total_ += std::ssize(values);
  const float largest = std::max(-extremes.low, extremes.high);
  if (largest == 0) return;
  grow_to(largest);
  // Half of a rectified tensor is zero. Those go to several spare counters, so that no increment waits for another.
  constexpr size_t spares = 8;
  counts_.resize(bin_count + spares);
  const double bins_per_unit = 1 / bin_width();
  for (size_t i = 0; i < values.size(); ++i) {
    const float magnitude = std::abs(bounded(values[i], domain));
    const size_t spare = static_cast<size_t>(magnitude == 0) * (bin_count + i % spares);
    ++counts_[static_cast<int>(magnitude * bins_per_unit) + spare];
  }
  counts_.resize(bin_count);
}

void Histogram::merge(Histogram other) {
  extremes_ = {std::min(extremes_.low, other.extremes_.low), std::max(extremes_.high, other.extremes_.high)};
  total_ += other.total_;
  if (other.counts_.empty()) return;
  const float largest = std::max(-extremes_.low, extremes_.high);
  grow_to(largest);
  other.grow_to(largest);
  for (size_t i = 0; i < bin_count; ++i) counts_[i] += other.counts_[i];
}

void Histogram::grow_to(float magnitude) {
  if (counts_.empty()) {
    counts_.resize(bin_count);
    limit_ = std::ldexp(1.0, std::ilogb(magnitude) + 1);
  }
  while (limit_ <= magnitude) {
    for (size_t i = 0; i < bin_count; ++i) counts_[i] = 2 * i < bin_count ? counts_[2 * i] + counts_[2 * i + 1] : 0;
    limit_ *= 2;
  }
}

int Histogram::used_bins() const {
  return counts_.empty() ? 0 : static_cast<int>(std::max(-extremes_.low, extremes_.high) / bin_width()) + 1;
}

Range Histogram::range_of(int bins) const {
  const double bound = bins * bin_width();
  return {static_cast<float>(std::max<double>(extremes_.low, -bound)),
          static_cast<float>(std::min<double>(extremes_.high, bound))};
}

double Histogram::step_of(int bins) const {
  const Range range = range_of(bins);
  return (static_cast<double>(range.high) - range.low) / steps;
}

Range Histogram::percentile_range(double percent) const {
  const auto count = static_cast<double>(std::accumulate(counts_.begin(), counts_.end(), int64_t{0}));
  auto spare = static_cast<int64_t>(count * (100 - percent) / 100);
  int bins = used_bins();
  for (; bins > 1 && counts_[bins - 1] <= spare; --bins) spare -= counts_[bins - 1];
  return range_of(bins);
}

double Histogram::squared_error(int bins) const {
  const double rounding = step_of(bins) * step_of(bins) / 12;
  const int used = used_bins();
  double error = 0;
  for (int i = 0; i < used; ++i) {
    const double excess = (i + 0.5 - bins) * bin_width();
    error += static_cast<double>(counts_[i]) * (i < bins ? rounding : excess * excess);
  }
  return error;
}

double Histogram::divergence(int bins) const {
  const double steps_per_bin = bin_width() / step_of(bins);
  // With one bin to a quantised value, any distribution is kept exactly, however much is clipped.
  if (steps_per_bin > 0.5) return std::numeric_limits<double>::infinity();
  std::array<double, steps + 1> mass = {};
  std::array<int, steps + 1> occupied = {};
  const auto step_of = [&](int bin) { return std::min(static_cast<int>(bin * steps_per_bin), steps); };
  for (int i = 0; i < bins; ++i) {
    mass[step_of(i)] += static_cast<double>(counts_[i]);
    occupied[step_of(i)] += counts_[i] > 0 ? 1 : 0;
  }
  const double kept = std::accumulate(mass.begin(), mass.end(), 0.0);
  const double clipped = std::accumulate(counts_.begin() + bins, counts_.end(), 0.0);
  if (kept == 0) return std::numeric_limits<double>::infinity();
  double sum = 0;
  for (int i = 0; i < bins; ++i) {
    const double p = (static_cast<double>(counts_[i]) + (i == bins - 1 ? clipped : 0)) / (kept + clipped);
    // An empty last bin counts as a fraction of a value, which keeps the logarithm finite.
    const double q = (counts_[i] > 0 ? mass[step_of(i)] / occupied[step_of(i)] : 1e-4) / kept;
    if (p > 0) sum += p * std::log(p / q);
  }
  return sum;
}

Range Histogram::cheapest_range(double (Histogram::*cost)(int) const) const {
  constexpr int candidates = 64;
  if (counts_.empty()) return {};
  int best = used_bins();
  double least = (this->*cost)(best);
  for (int i = candidates - 1; i > 0; --i) {
    const int bins = used_bins() * i / candidates;
    const double candidate = (this->*cost)(bins);
    if (candidate < least) {
      least = candidate;
      best = bins;
    }
  }
  return range_of(best);
}

Range Histogram::least_error_range() const { return cheapest_range(&Histogram::squared_error); }

Range Histogram::least_divergence_range() const { return cheapest_range(&Histogram::divergence); }

double Histogram::share_outside(Range range) const {
  if (range.low <= extremes_.low && range.high >= extremes_.high) return 0;
  const double bound = std::max(-range.low, range.high);
  const auto first = static_cast<int>(std::min<double>(std::round(bound / bin_width()), bin_count));
  return std::accumulate(counts_.begin() + first, counts_.end(), 0.0) / static_cast<double>(total_);
}

}  // namespace plumb::quantize
