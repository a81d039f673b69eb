#pragma once

#include <span>
#include <string>
#include <vector>

#include "plumb/session.h"
#include "runtime/session/step_label.h"

namespace plumb {

struct Cost {
  double ms = 0;
  double flops = 0;  ///< By the plain algorithm, so a Winograd step can pass the peak.

  double gflops() const { return ms > 0 ? flops / ms / 1e6 : 0; }
  void add(const Cost& other) {
    ms += other.ms;
    flops += other.flops;
  }
};

struct StepProfile {
  StepLabel label;
  Cost cost;  ///< With the median of its times.
  /// The tensors that exist while it runs: its own, and those that wait for a later step. A view counts as a copy.
  size_t live_bytes = 0;
};

struct KernelProfile {
  std::string kernel;
  int64_t steps = 0;
  Cost cost;
};

struct Profile {
  std::vector<StepProfile> steps;      ///< In the order in which they run.
  std::vector<KernelProfile> kernels;  ///< The slowest first.
  Cost total;
  double peak_gflops = 0;  ///< The measured peak of one CPU core, times the session's threads.
};

/// Times every step of the session's plan over `runs` runs.
Profile profile_steps(Session& session, std::span<const Tensor> inputs, int64_t runs);

}  // namespace plumb
