#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "plumb/session.h"

namespace plumb {

class Stopwatch {
 public:
  double elapsed_ms() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct TimingOptions {
  std::optional<int64_t> runs;    ///< By default, about a second's worth.
  std::optional<int64_t> warmup;  ///< By default, about a tenth of a second's worth.
};

struct Timing {
  double first_run_ms = 0;
  double median_ms = 0;
  double p90_ms = 0;
  double min_ms = 0;
  int64_t runs = 0;
  int64_t warmup = 0;
};

/// Times the first run, warms up, then times each run from inputs in host memory to outputs in host memory.
Timing time_runs(Session& session, std::span<const Tensor> inputs, const TimingOptions& options);

/// The value below which `share` of `values` lie, interpolated between neighbours.
double quantile(std::vector<double> values, double share);

}  // namespace plumb
