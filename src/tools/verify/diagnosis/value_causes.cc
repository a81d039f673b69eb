#include "tools/verify/diagnosis/value_causes.h"

#include <algorithm>
#include <cmath>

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

Explanation explain_short_floats(const Values& got, const Values& wanted, DType dtype) {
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
              "keep this tensor in fp32"}}};
  }
  return {{{"precision", format("it is the true tensor rounded to {}", name),
            "nothing is broken; ask the runtime for fp32 if you need more digits"}}};
}

Explanation explain_clipping(const Values& got, const Values& wanted, double former_rms) {
  const auto [low, high] = std::minmax_element(got.begin(), got.end());
  if (!(*low < *high)) return std::nullopt;
  Values predicted = wanted;
  for (double& value : predicted) value = std::clamp(value, *low, *high);
  if (!reproduces(got, predicted, former_rms)) return std::nullopt;

  const auto [lowest, highest] = std::minmax_element(wanted.begin(), wanted.end());
  const double margin = 2 * gap_between(got, predicted).worst + 1e-5 * (*high - *low);
  const bool below = *lowest < *low - margin;
  const bool above = *highest > *high + margin;
  const auto at_bounds =
      (below ? std::count(got.begin(), got.end(), *low) : 0) + (above ? std::count(got.begin(), got.end(), *high) : 0);
  // A bound that only one value has is just that value, unless the other bound mirrors it.
  const bool repeats = at_bounds > (below ? 1 : 0) + (above ? 1 : 0) || (below && above && *low == -*high);
  const bool is_round = at_bounds > 0 && are_whole({below ? 2 * *low : 0, above ? 2 * *high : 0});
  if (!repeats && !is_round) return std::nullopt;
  const std::string bounds = below && above ? format("to the range {:.6g} to {:.6g}", *low, *high)
                             : below        ? format("from below at {:.6g}", *low)
                                            : format("from above at {:.6g}", *high);
  return {{{"saturation",
            format("it is clipped {}: {} of {} values lie on a bound, and the true ones run from {:.6g} to {:.6g}",
                   bounds, at_bounds, got.size(), *lowest, *highest),
            "calibrate this tensor's range on real inputs, or keep it in float"}}};
}

Explanation explain_factor_and_offset(const Values& got, const Values& wanted, double former_rms) {
  const Gap gap = gap_between(got, wanted);
  const double factor = gap.cosine * gap_between(got, got).signal / gap.signal;
  double offset = 0;
  for (size_t i = 0; i < got.size(); ++i) offset += (got[i] - wanted[i]) / static_cast<double>(got.size());
  // Each needs more values than it has unknowns.
  std::vector<Line> lines;
  if (got.size() > 1) lines = {{factor, 0}, {1, offset}};
  if (got.size() > 3) lines.push_back(fit_line(wanted, got));
  const Line* best = nullptr;
  double least_rms = HUGE_VAL;
  for (const Line& line : lines) {
    if (line.slope == 0 || !std::isfinite(line.slope)) continue;
    // Judged after undoing it, or a large offset would hide what remains.
    Values undone = got;
    for (double& value : undone) value = (value - line.intercept) / line.slope;
    const double rms = gap_between(undone, wanted).rms;
    // The line with two unknowns always fits a little better.
    if (4 * rms < least_rms && reproduces(undone, wanted, former_rms / std::max(1.0, std::abs(line.slope)))) {
      best = &line;
      least_rms = rms;
    }
  }
  if (best == nullptr) return std::nullopt;
  const std::string times = best->slope == 1 ? "" : format(" times {:.6g}", best->slope);
  const std::string plus = best->intercept == 0 ? "" : format(" plus {:.6g}", best->intercept);
  return {{{"scale", format("it is the true tensor{}{}", times, plus),
            format("compute (value {} {:.6g}) * {:.6g}, and look for a wrong scale or zero point in the conversion",
                   best->intercept < 0 ? "+" : "-", std::abs(best->intercept), 1 / best->slope)}}};
}

}  // namespace

Expectation Expectation::of(const Tensor& tensor, double slack) {
  // Correct runtimes round a requantisation differently.
  const bool is_byte = tensor.dtype() == DType::Int8 || tensor.dtype() == DType::UInt8;
  // Their Sigmoid and Tanh are exact to a step of 1.0, however small the result.
  const double approximation = std::min(2.5e-7, 0.01 * largest_magnitude(tensor));
  return {to_doubles(tensor), tensor.shape(), tensor.dtype(), std::max(slack, is_byte ? 1 : approximation)};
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

Explanation explain_values(const Values& got, const Expectation& wanted) {
  if (wanted.is_met_by(got)) return std::vector<Cause>();
  const Values& truth = wanted.values;
  const double former_rms = gap_between(got, truth).rms;
  Explanation found;
  for (const DType shorter : {DType::Float16, DType::BFloat16}) {
    if (!found && is_float(wanted.dtype) && !are_whole(got)) found = explain_short_floats(got, truth, shorter);
  }
  if (found || !std::isfinite(former_rms)) return found;
  found = explain_clipping(got, truth, former_rms);
  if (!found && is_float(wanted.dtype))
    found = are_whole(got) ? explain_integer_codes(got, truth, wanted.shape) : explain_coarse_steps(got, truth);
  return found ? found : explain_factor_and_offset(got, truth, former_rms);
}

}  // namespace plumb
