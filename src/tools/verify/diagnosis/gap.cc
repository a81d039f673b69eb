#include "tools/verify/diagnosis/gap.h"

#include <algorithm>
#include <cmath>

#include "tools/verify/compare.h"

namespace plumb {
namespace {

constexpr double exact_error = 1e-5;
constexpr double most_remaining_error = 1e-2;
constexpr double most_remaining_share = 0.05;

}  // namespace

double Gap::error() const { return worst == 0 ? 0 : worst / scale; }
double Gap::sqnr_db() const { return rms == 0 ? HUGE_VAL : 20 * std::log10(signal / rms); }

Gap gap_between(const Values& got, const Values& wanted) {
  Gap gap;
  double got_energy = 0;
  double product = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double error = distance(got[i], wanted[i]);
    gap.worst = std::max(gap.worst, error);
    gap.rms += error * error;
    if (!(std::abs(wanted[i]) < mask_magnitude)) continue;
    gap.scale = std::max(gap.scale, std::abs(wanted[i]));
    gap.signal += wanted[i] * wanted[i];
    got_energy += got[i] * got[i];
    product += got[i] * wanted[i];
  }
  if (gap.worst > 0) gap.cosine = product == 0 ? 0 : product / std::sqrt(got_energy * gap.signal);
  const double count = std::max(1.0, static_cast<double>(got.size()));
  gap.rms = std::sqrt(gap.rms / count);
  gap.signal = std::sqrt(gap.signal / count);
  return gap;
}

bool reproduces(const Values& got, const Values& predicted, double former_rms) {
  const Gap gap = gap_between(got, predicted);
  // A handful of values is close to many things by chance.
  const double allowed = got.size() < 4 ? 10 * exact_error : most_remaining_error;
  return gap.error() <= exact_error || (gap.error() <= allowed && gap.rms <= most_remaining_share * former_rms);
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

bool are_whole(const Values& values) {
  return std::all_of(values.begin(), values.end(), [](double x) { return std::abs(x) < 0x1p53 && x == std::trunc(x); });
}

}  // namespace plumb
