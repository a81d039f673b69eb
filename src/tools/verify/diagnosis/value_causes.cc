#include "tools/verify/diagnosis/value_causes.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "tools/verify/compare.h"
#include "tools/verify/diagnosis/integer_codes.h"

namespace plumb {
namespace {

Values rounded_to(const Values& values, DType dtype) {
  return to_doubles(convert(Tensor::from({std::ssize(values)}, values), dtype));
}

std::optional<Rounding> short_floats(const Values& got, const Values& wanted, DType dtype) {
  if (gap_between(got, rounded_to(got, dtype)).worst != 0) return std::nullopt;
  const Values predicted = rounded_to(wanted, dtype);
  const double step = dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
  const double float32_error = tolerance_of(DType::Float32) / 10 * gap_between(wanted, wanted).scale;
  int64_t overflows = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double allowed = std::isfinite(predicted[i]) ? step * std::abs(predicted[i]) + float32_error : 0;
    if (distance(got[i], predicted[i]) > allowed) return std::nullopt;
    overflows += std::isinf(got[i]) && !std::isinf(wanted[i]) ? 1 : 0;
  }
  const char* name = dtype == DType::Float16 ? "fp16" : "bfloat16";
  if (overflows > 0) {
    return {{{"precision", format("{} values overflow {} and become infinite", overflows, name),
              "keep this tensor in fp32", "overflow"}}};
  }
  return {{{"precision", format("it is the true tensor rounded to {}", name)},
           dtype == DType::Float16 ? Rest::Fp16Noise : Rest::Int8Noise}};
}

/// The bound that fits best from above, or with a `side` of -1 from below: the mean of the data whose true values
/// lie past it. Noise after the clipping would push the data's own extreme too far out.
double fitted_bound(const Values& got, const Values& wanted, double side) {
  double bound = side > 0 ? std::ranges::max(got) : std::ranges::min(got);
  for (int round = 0; round < 8; ++round) {
    double shortfall = 0;
    double count = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      if (side * (wanted[i] - bound) <= 0) continue;
      shortfall += got[i] - bound;
      ++count;
    }
    if (count == 0 || shortfall == 0) break;
    bound += shortfall / count;
  }
  return bound;
}

Fit clipped(const Values& got, const Expectation& wanted, const Fit& plain) {
  const Values& truth = wanted.values;
  const double low = fitted_bound(got, truth, -1);
  const double high = fitted_bound(got, truth, 1);
  if (!(low < high)) return {};
  Values restored = got;
  for (size_t i = 0; i < got.size(); ++i) restored[i] += truth[i] - std::clamp(truth[i], low, high);
  Fit fit = Fit::plain(restored, wanted);
  fit.misfit = fit.gap.rms / variation_of(got);
  fit.read = got;

  const double margin = 2 * fit.gap.rms + 1e-5 * (high - low);
  const int64_t below = std::ranges::count_if(truth, [&](double value) { return value < low - margin; });
  const int64_t above = std::ranges::count_if(truth, [&](double value) { return value > high + margin; });
  // A bound that only one value has is just that value, unless the other bound mirrors it.
  const bool repeats = below > 1 || above > 1 || (below + above == 2 && low == -high);
  const bool is_round = below + above > 0 && are_whole({below > 0 ? 2 * low : 0, above > 0 ? 2 * high : 0});
  // Every calibrated range cuts off a few values of other inputs.
  const bool is_slight = 50 * (below + above) < std::ssize(got) || plain.gap.sqnr_db() > 20;
  if ((!repeats && !is_round) || (plain.is_noise() && is_slight && fit.gap.error() > 1e-4)) return {};
  // Any small data is the truth clipped to nearly nothing.
  if (fit.misfit > 0.5) return {};
  const std::string bounds = below > 0 && above > 0 ? format("to the range {:.6g} to {:.6g}", low, high)
                             : below > 0            ? format("from below at {:.6g}", low)
                                                    : format("from above at {:.6g}", high);
  return fit.after(
      {"saturation",
       format("it is clipped {}: {} of {} values lie on a bound, and the true ones run from {:.6g} to {:.6g}", bounds,
              below + above, got.size(), std::ranges::min(truth), std::ranges::max(truth)),
       "calibrate this tensor's range on real inputs, or keep it in float", "clipping"},
      1);
}

Cause cause_of(const Line& line, const Values& got, const Expectation& wanted) {
  if (!is_float(wanted.dtype) && !are_whole(got)) {
    const double zero_point = std::round(-line.intercept / line.slope) + 0.0;
    return {
        "scale",
        format("it was dequantised with scale {:.5g} and zero point {}, but the model gives the {} values themselves",
               line.slope, zero_point, wanted.dtype),
        format("do not dequantise it again, or compute value / {:.5g} + {}", line.slope, zero_point), "dequantised"};
  }
  const std::string times = line.slope == 1 ? "" : format(" times {:.6g}", line.slope);
  const std::string plus = line.intercept == 0 ? "" : format(" plus {:.6g}", line.intercept);
  return {"scale", format("it is the true tensor{}{}", times, plus),
          format("compute (value {} {:.6g}) * {:.6g}, and look for a wrong scale or zero point in the conversion",
                 line.intercept < 0 ? "+" : "-", std::abs(line.intercept), 1 / line.slope),
          "factor"};
}

Fit along(const Line& line, const Values& got, const Expectation& wanted, const Fit& plain, bool may_clip = false) {
  if (line.slope == 0 || !std::isfinite(line.slope)) return {};
  Values undone = got;
  for (double& value : undone) value = (value - line.intercept) / line.slope;
  Fit fit = may_clip ? fit_clipping(undone, wanted) : Fit::plain(undone, wanted);
  // Quantisation itself shrinks and shifts a result a little.
  const bool is_slight = std::abs(line.slope - 1) < 0.25 && std::abs(line.intercept) < 0.5 * plain.gap.signal;
  if (plain.is_noise() && is_slight && (gain_db(fit.misfit, plain.misfit) < 30 || plain.gap.spread < 6)) return {};
  if (got.size() < 4 && fit.rest != Rest::Nothing) return {};
  fit.read = got;
  return fit.after(cause_of(line, got, wanted), (line.slope != 1 ? 1 : 0) + (line.intercept != 0 ? 1 : 0));
}

Fit scaled(const Values& got, const Expectation& wanted, const Fit& plain) {
  const double factor = plain.gap.cosine * gap_between(got, got).signal / plain.gap.signal;
  double offset = 0;
  for (size_t i = 0; i < got.size(); ++i) offset += (got[i] - wanted.values[i]) / static_cast<double>(got.size());
  // Each needs more values than it has unknowns.
  if (got.size() < 2 || got == Values(got.size(), got[0])) return {};
  Fit best = along({factor, 0}, got, wanted, plain);
  keep_better(best, along({1, offset}, got, wanted, plain));
  if (got.size() >= 4) keep_better(best, along(fit_line(wanted.values, got), got, wanted, plain));
  const auto [inner_got, inner_wanted] = without_extremes(got, wanted.values);
  if (inner_got.size() >= 6 && inner_got.size() + 2 < got.size() && best.rest != Rest::Nothing)
    keep_better(best, along(fit_line(inner_wanted, inner_got), got, wanted, plain, true));
  return best;
}

/// As it is, which includes a rounding that no simulated device has.
Fit unchanged(const Values& got, const Expectation& wanted) {
  Fit fit = Fit::plain(got, wanted);
  if (got.size() != wanted.values.size() || fit.is_noise()) return fit;
  const std::optional<Rounding> rounding = rounding_of(got, wanted);
  if (rounding && rounding->rest < fit.rest) fit.rest = rounding->rest;
  return fit;
}

}  // namespace

std::optional<Rounding> rounding_of(const Values& got, const Expectation& wanted) {
  if (!is_float(wanted.dtype) || are_whole(got)) return std::nullopt;
  for (const DType shorter : {DType::Float16, DType::BFloat16}) {
    if (std::optional<Rounding> found = short_floats(got, wanted.values, shorter)) return found;
  }
  const std::optional<double> step = common_step(got);
  const double steps = step ? gap_between(got, wanted.values).worst / *step : HUGE_VAL;
  if (steps > 1.1) return std::nullopt;
  return {
      {{"precision", format("it was quantised to steps of {:.4g}, and is right within {:.1f} of them", *step, steps)},
       Rest::Int8Noise}};
}

Fit fit_clipping(const Values& got, const Expectation& wanted) {
  Fit best = unchanged(got, wanted);
  if (best.rest != Rest::Nothing && std::isfinite(best.gap.rms) && !best.read.empty())
    keep_better(best, clipped(got, wanted, best));
  return best;
}

Fit fit_values(const Values& got, const Expectation& wanted) {
  const Fit plain = unchanged(got, wanted);
  if (plain.rest == Rest::Nothing || plain.read.empty() || !std::isfinite(plain.gap.rms)) return plain;
  Fit best = plain;
  keep_better(best, clipped(got, wanted, plain));
  if (is_float(wanted.dtype) && are_whole(got)) {
    Fit codes = fit_integer_codes(got, wanted);
    if (is_better(codes, best)) return codes;
    // Even where they are wrong, the layers after them had what the codes stand for.
    if (!best.holds() && !codes.read.empty() && codes.misfit < best.misfit && !are_whole(wanted.values))
      best.read = codes.read;
  }
  keep_better(best, scaled(got, wanted, plain));
  return best;
}

}  // namespace plumb
