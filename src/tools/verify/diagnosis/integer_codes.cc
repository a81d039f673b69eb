#include "tools/verify/diagnosis/integer_codes.h"

#include <algorithm>

#include "runtime/core/format.h"
#include "runtime/core/shape.h"
#include "tools/verify/diagnosis/value_causes.h"

namespace plumb {
namespace {

/// Half a step, and a little for values that lie on a tie.
constexpr double rounding = 0.52;
constexpr double fewest_steps = 4;
constexpr std::initializer_list<double> usual_zero_points = {0, 128, -128};

/// code = round(value * gain) + zero_point.
struct Coding {
  double gain = 0;
  double zero_point = 0;

  double value_of(double code) const { return (code - zero_point) / gain; }
};

/// The middle of the gains under which every value rounds to its code.
std::optional<double> exact_gain(const Values& codes, const Values& values, double zero_point) {
  double least = 0;
  double most = HUGE_VAL;
  for (size_t i = 0; i < codes.size(); ++i) {
    const double steps = codes[i] - zero_point;
    if (values[i] == 0 && steps != 0) return std::nullopt;
    if (values[i] == 0) continue;
    least = std::max(least, std::min((steps - rounding) / values[i], (steps + rounding) / values[i]));
    most = std::min(most, std::max((steps - rounding) / values[i], (steps + rounding) / values[i]));
  }
  return least <= most && std::isfinite(most) ? std::optional((least + most) / 2) : std::nullopt;
}

std::optional<Coding> exact_coding(const Values& codes, const Values& values) {
  const double fitted = std::round(fit_line(values, codes).intercept) + 0.0;
  // Any two points lie on a line, so they may only confirm a usual zero point.
  for (const double zero_point :
       codes.size() < 4 ? Values(usual_zero_points) : Values{0, fitted, fitted - 1, fitted + 1}) {
    if (const std::optional<double> gain = exact_gain(codes, values, zero_point); gain && *gain > 0)
      return {{*gain, zero_point}};
  }
  return std::nullopt;
}

/// By least squares.
std::optional<Coding> noisy_coding(const Values& codes, const Values& values) {
  std::optional<Coding> best;
  double least = HUGE_VAL;
  const double fitted = std::round(fit_line(values, codes).intercept) + 0.0;
  for (const double zero_point : codes.size() < 4 ? Values(usual_zero_points) : Values{fitted}) {
    Values steps = codes;
    for (double& step : steps) step -= zero_point;
    const Gap gap = gap_between(steps, values);
    const double length = gap_between(steps, steps).signal;
    const double left = length * length * (1 - gap.cosine * gap.cosine);
    if (!(gap.cosine > 0 && left < least)) continue;
    best = {gap.cosine * length / gap.signal, zero_point};
    least = left;
  }
  return best;
}

std::optional<Coding> recover_coding(const Values& codes, const Values& values) {
  const auto [lowest, highest] = std::ranges::minmax(codes);
  if (codes.size() < 2 || highest - lowest < fewest_steps) return std::nullopt;
  if (const std::optional<Coding> exact = exact_coding(codes, values)) return exact;
  const auto [inner_codes, inner_values] = without_extremes(codes, values);
  const std::optional<Coding> exact = inner_codes.size() < 4 ? std::nullopt : exact_coding(inner_codes, inner_values);
  if (exact) return exact;
  // Without them, a few noisy codes near zero would say nothing of the scale.
  const bool inner_suffice = inner_codes.size() >= 6 && variation_of(inner_codes) > 0.1 * (highest - lowest);
  return inner_suffice ? noisy_coding(inner_codes, inner_values) : noisy_coding(codes, values);
}

Fit fit_real_values(const Values& real, Expectation wanted, double step) {
  wanted.slack += rounding * step;
  wanted.noises.int8.rms = std::hypot(wanted.noises.int8.rms, rounding * step);
  wanted.noises.int8.worst += rounding * step;
  return fit_clipping(real, wanted);
}

Fit per_tensor(const Values& got, const Expectation& wanted) {
  const std::optional<Coding> coding = recover_coding(got, wanted.values);
  if (!coding) return {};
  const auto [lowest, highest] = std::ranges::minmax(got);
  // A zero point is one of its type's values.
  if (lowest >= -128 && highest <= 255 && (coding->zero_point < -132 || coding->zero_point > 259)) return {};
  Values real = got;
  for (double& value : real) value = coding->value_of(value);
  const double scale = 1 / coding->gain;
  return fit_real_values(real, wanted, scale)
      .after({"scale",
              format("it holds integers that were not dequantised: scale {:.5g}, zero point {}", scale,
                     coding->zero_point),
              format("compute (stored {} {}) * {:.5g}, or keep the converter's final Dequantize",
                     coding->zero_point < 0 ? "+" : "-", std::abs(coding->zero_point), scale),
              "integer_codes"});
}

Fit per_channel(const Values& got, const Expectation& wanted, size_t axis) {
  const int64_t channels = wanted.shape[axis];
  const int64_t stride = contiguous_strides(wanted.shape)[axis];
  if (channels < 2 || std::ssize(got) / channels < 8) return {};
  std::vector<Values> codes(channels);
  std::vector<Values> values(channels);
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    codes[i / stride % channels].push_back(got[i]);
    values[i / stride % channels].push_back(wanted.values[i]);
  }
  std::vector<Coding> codings;
  std::string listed;
  double largest_step = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const std::optional<Coding> coding = recover_coding(codes[channel], values[channel]);
    const auto is_flat = [](const Values& some) { return some == Values(some.size(), some[0]); };
    if (!coding && !(is_flat(codes[channel]) && is_flat(values[channel]))) return {};
    codings.push_back(coding.value_or(Coding{1, codes[channel][0] - values[channel][0]}));
    if (coding) largest_step = std::max(largest_step, 1 / coding->gain);
    if (coding && channel < 4)
      listed += format("; channel {} has scale {:.4g}, zero point {}", channel, 1 / coding->gain, coding->zero_point);
  }
  Values real = got;
  for (int64_t i = 0; i < std::ssize(got); ++i) real[i] = codings[i / stride % channels].value_of(got[i]);
  Fit fit = fit_real_values(real, wanted, largest_step);

  return fit.after(
      {"scale",
       format("it holds integers that were not dequantised, with a scale per index of axis {}{}", axis, listed),
       "compute (stored - zero point) * scale with each channel's own figures", "integer_codes"},
      4);
}

}  // namespace

Fit fit_integer_codes(const Values& got, const Expectation& wanted) {
  Fit best = per_tensor(got, wanted);
  if (best.is_noise()) return best;
  if (wanted.shape.size() > 1) keep_better(best, per_channel(got, wanted, 1));
  if (wanted.shape.size() > 2) keep_better(best, per_channel(got, wanted, wanted.shape.size() - 1));
  return best;
}

}  // namespace plumb
