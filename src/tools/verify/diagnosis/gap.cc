#include "tools/verify/diagnosis/gap.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "tools/verify/compare.h"

namespace plumb {

double Gap::error() const { return worst == 0 ? 0 : worst / scale; }
double Gap::sqnr_db() const { return rms == 0 ? HUGE_VAL : 20 * std::log10(signal / rms); }

Gap gap_between(const Values& got, const Values& wanted) {
  Gap gap;
  double got_energy = 0;
  double product = 0;
  double fourth_powers = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double error = distance(got[i], wanted[i]);
    gap.worst = std::max(gap.worst, error);
    gap.rms += error * error;
    fourth_powers += error * error * error * error;
    gap.moved += error > 2e-5 * std::abs(wanted[i]) || std::isinf(error) ? 1 : 0;
    if (!(std::abs(wanted[i]) < mask_magnitude)) continue;
    gap.scale = std::max(gap.scale, std::abs(wanted[i]));
    gap.signal += wanted[i] * wanted[i];
    got_energy += got[i] * got[i];
    product += got[i] * wanted[i];
  }
  if (gap.worst > 0) gap.cosine = product == 0 ? 0 : product / std::sqrt(got_energy * gap.signal);
  const double count = std::max(1.0, static_cast<double>(got.size()));
  gap.spread = std::isnormal(fourth_powers) ? std::min(count, 3 * gap.rms * gap.rms / fourth_powers) : count;
  gap.rms = std::sqrt(gap.rms / count);
  gap.signal = std::sqrt(gap.signal / count);
  return gap;
}

Line fit_line(const Values& x, const Values& y) {
  double count = 0;
  double mean_x = 0;
  double mean_y = 0;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(x[i]) || !std::isfinite(y[i])) continue;
    const double dx = x[i] - mean_x;
    const double dy = y[i] - mean_y;
    mean_x += dx / ++count;
    mean_y += dy / count;
    xx += dx * (x[i] - mean_x);
    xy += dx * (y[i] - mean_y);
    yy += dy * (y[i] - mean_y);
  }
  const double slope = xx > 0 ? xy / xx : 0;
  return {slope, mean_y - slope * mean_x, xx > 0 && yy > 0 ? xy / std::sqrt(xx * yy) : std::nan("")};
}

std::pair<Values, Values> without_extremes(const Values& got, const Values& wanted) {
  const auto [lowest, highest] = std::ranges::minmax(got);
  std::pair<Values, Values> inner;
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == lowest || got[i] == highest) continue;
    inner.first.push_back(got[i]);
    inner.second.push_back(wanted[i]);
  }
  return inner;
}

bool are_whole(const Values& values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return std::abs(x) < 0x1p53 && x == std::trunc(x); });
}

std::optional<double> common_step(const Values& values) {
  constexpr size_t most_steps = 4096;
  std::set<double> levels;
  for (const double value : values) {
    if (!std::isfinite(value) || (levels.insert(value).second && levels.size() > most_steps)) return std::nullopt;
  }
  if (levels.size() < 6) return std::nullopt;
  Values gaps(levels.size());
  std::adjacent_difference(levels.begin(), levels.end(), gaps.begin());
  const double smallest = *std::min_element(gaps.begin() + 1, gaps.end());
  const double lowest = *levels.begin();
  const double range = *levels.rbegin() - lowest;
  for (int parts = 1; parts <= 8 && range / smallest * parts <= most_steps; ++parts) {
    const double step = range / std::round(range / smallest * parts);
    const auto on_grid = [&](double value) { return std::abs(std::remainder(value - lowest, step)) < 0.01 * step; };
    if (std::ranges::all_of(levels, on_grid)) return step;
  }
  return std::nullopt;
}

}  // namespace plumb
