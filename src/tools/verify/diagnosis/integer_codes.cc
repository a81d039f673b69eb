#include "tools/verify/diagnosis/integer_codes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/core/format.h"
#include "runtime/core/shape.h"

namespace plumb {
namespace {

/// Half a step, and a little for values that lie on a tie.
constexpr double rounding = 0.52;
constexpr double fewest_values = 4;

/// code = clamp(round(value * gain) + zero_point, lowest, highest).
struct Coding {
  double gain = 0;
  double zero_point = 0;
  double lowest = 0;
  double highest = 0;
  int64_t clipped = 0;

  double value_of(double code) const { return (code - zero_point) / gain; }
};

/// Whether the codes follow from the values, up to the noise of an integer network. Counts those that are clipped.
bool follows(const Values& codes, const Values& values, Coding& coding) {
  const double span = coding.highest - coding.lowest;
  const double noise = codes.size() < 8 ? rounding : std::max(1.1, 0.03 * span);
  Values predicted;
  coding.clipped = 0;
  for (const double value : values) {
    const double code = value * coding.gain + coding.zero_point;
    predicted.push_back(std::clamp(code, coding.lowest, coding.highest));
    coding.clipped += std::abs(code - predicted.back()) > noise ? 1 : 0;
  }
  const Gap gap = gap_between(codes, predicted);
  return coding.gain > 0 && gap.worst <= noise && gap.rms <= std::max(rounding, 0.006 * span);
}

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

std::optional<Coding> recover_coding(const Values& codes, const Values& values) {
  const auto [lowest, highest] = std::minmax_element(codes.begin(), codes.end());
  if (codes.size() < 2 || *highest - *lowest < fewest_values) return std::nullopt;
  // The extreme codes may be clipped, so they do not steer the fit.
  Values inner_codes;
  Values inner_values;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == *lowest || codes[i] == *highest) continue;
    inner_codes.push_back(codes[i]);
    inner_values.push_back(values[i]);
  }
  const auto fit_to = [&, low = *lowest, high = *highest](const Values& some_codes, const Values& some_values) {
    const Line line = fit_line(some_values, some_codes);
    const double fitted = std::round(line.intercept) + 0.0;
    // Any two points lie on a line, so they may only confirm a usual zero point.
    const Values zero_points = codes.size() < 4 ? Values{0, 128, -128} : Values{0, fitted, fitted - 1, fitted + 1};
    for (const double zero_point : zero_points) {
      Coding coding = {exact_gain(some_codes, some_values, zero_point).value_or(0), zero_point, low, high};
      if (follows(codes, values, coding)) return std::optional(coding);
    }
    Coding noisy = {line.slope, fitted, low, high};
    return codes.size() >= 8 && follows(codes, values, noisy) ? std::optional(noisy) : std::nullopt;
  };
  const std::optional<Coding> whole = fit_to(codes, values);
  const bool is_exact = whole && exact_gain(codes, values, whole->zero_point);
  const std::optional<Coding> inner =
      is_exact || inner_codes.size() < 4 ? std::nullopt : fit_to(inner_codes, inner_values);
  return inner ? inner : whole;
}

Cause saturation_of(const Coding& coding, const Values& values) {
  const auto [lowest, highest] = std::minmax_element(values.begin(), values.end());
  return {"saturation",
          format("the quantised range, {:.4g} to {:.4g}, clips {} of {} values, which run from {:.4g} to {:.4g}",
                 coding.value_of(coding.lowest), coding.value_of(coding.highest), coding.clipped, values.size(),
                 *lowest, *highest),
          "calibrate on real inputs, or keep this tensor in float"};
}

Explanation explain_per_channel(const Values& got, const Values& wanted, const Shape& shape, size_t axis) {
  const int64_t channels = shape[axis];
  const int64_t stride = contiguous_strides(shape)[axis];
  if (channels < 2 || std::ssize(got) / channels < 8) return std::nullopt;
  std::vector<Values> codes(channels);
  std::vector<Values> values(channels);
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    codes[i / stride % channels].push_back(got[i]);
    values[i / stride % channels].push_back(wanted[i]);
  }
  std::string listed;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const std::optional<Coding> coding = recover_coding(codes[channel], values[channel]);
    const bool is_flat = codes[channel] == Values(codes[channel].size(), codes[channel][0]) &&
                         values[channel] == Values(values[channel].size(), values[channel][0]);
    if (!coding && !is_flat) return std::nullopt;
    if (coding && channel < 4)
      listed += format("; channel {} has scale {:.4g}, zero point {}", channel, 1 / coding->gain, coding->zero_point);
  }
  return {{{"scale",
            format("it holds integers that were not dequantised, with a scale per index of axis {}{}", axis, listed),
            "compute (stored - zero point) * scale with each channel's own figures"}}};
}

/// The step of which all differences between the values are multiples.
std::optional<double> common_step(Values values) {
  constexpr double most_values = 4096;
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (values.size() < 6) return std::nullopt;
  Values gaps(values.size());
  std::adjacent_difference(values.begin(), values.end(), gaps.begin());
  const double smallest = *std::min_element(gaps.begin() + 1, gaps.end());
  const double range = values.back() - values.front();
  for (int parts = 1; parts <= 8 && range / smallest * parts <= most_values; ++parts) {
    const double step = range / std::round(range / smallest * parts);
    const auto on_grid = [&](double value) { return std::abs(std::remainder(value - values[0], step)) < 0.01 * step; };
    if (std::all_of(values.begin(), values.end(), on_grid)) return step;
  }
  return std::nullopt;
}

}  // namespace

Explanation explain_integer_codes(const Values& got, const Values& wanted, const Shape& shape) {
  const std::optional<Coding> coding = recover_coding(got, wanted);
  if (!coding) {
    const Explanation first = shape.size() > 1 ? explain_per_channel(got, wanted, shape, 1) : std::nullopt;
    return first || shape.size() < 3 ? first : explain_per_channel(got, wanted, shape, shape.size() - 1);
  }
  std::vector<Cause> causes = {
      {"scale",
       format("it holds integers that were not dequantised: scale {:.5g}, zero point {}", 1 / coding->gain,
              coding->zero_point),
       format("compute (stored {} {}) * {:.5g}, or keep the converter's final Dequantize",
              coding->zero_point < 0 ? "+" : "-", std::abs(coding->zero_point), 1 / coding->gain)}};
  if (coding->clipped > 0) causes.push_back(saturation_of(*coding, wanted));
  return causes;
}

Explanation explain_coarse_steps(const Values& got, const Values& wanted) {
  if (!std::all_of(got.begin(), got.end(), [](double value) { return std::isfinite(value); })) return std::nullopt;
  const std::optional<double> step = common_step(got);
  if (!step) return std::nullopt;
  Values codes = got;
  for (double& code : codes) code /= *step;
  const auto [lowest, highest] = std::minmax_element(codes.begin(), codes.end());
  Coding coding = {1 / *step, 0, *lowest, *highest};
  if (!follows(codes, wanted, coding)) return std::nullopt;
  if (coding.clipped > 0) return {{saturation_of(coding, wanted)}};
  return {{{"precision",
            format("it was quantised to steps of {:.4g}, and is right within {:.1f} of them", *step,
                   gap_between(got, wanted).worst / *step),
            "if that is too coarse, give this tensor 16 bits or keep it in float"}}};
}

}  // namespace plumb
