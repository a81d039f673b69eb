#include "tools/measure/timing.h"

#include <algorithm>
#include <cmath>
#include <string>

namespace plumb {
namespace {

/// When to stop, where the caller gave no count.
struct Budget {
  double milliseconds;
  int64_t fewest;
  int64_t most;
};
constexpr Budget warmup_budget = {100, 1, 1000};
constexpr Budget timing_budget = {1000, 5, 20'000};

std::vector<double> repeat(Session& session, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                           std::optional<int64_t> count, const Budget& budget) {
  std::vector<double> times;
  const Stopwatch all;
  const auto goes_on = [&](int64_t done) {
    return count ? done < *count
                 : done < budget.fewest || (done < budget.most && all.elapsed_ms() < budget.milliseconds);
  };
  while (goes_on(std::ssize(times))) {
    const Stopwatch one;
    session.run_into(inputs, outputs);
    times.push_back(one.elapsed_ms());
  }
  return times;
}

}  // namespace

Timing time_runs(Session& session, std::span<const Tensor> inputs, const TimingOptions& options) {
  std::vector<Tensor> outputs(session.model().signature().outputs.size());
  Timing timing;
  timing.first_run_ms = repeat(session, inputs, outputs, 1, {}).front();
  timing.warmup = std::ssize(repeat(session, inputs, outputs, options.warmup, warmup_budget));
  const std::vector<double> times = repeat(session, inputs, outputs, options.runs, timing_budget);
  timing.runs = std::ssize(times);
  timing.median_ms = quantile(times, 0.5);
  timing.p90_ms = quantile(times, 0.9);
  timing.min_ms = quantile(times, 0);
  return timing;
}

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], position - std::floor(position));
}

}  // namespace plumb
