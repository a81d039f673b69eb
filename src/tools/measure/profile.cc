#include "tools/measure/profile.h"

#include <algorithm>

#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/session/session_access.h"
#include "tools/measure/timing.h"

namespace plumb {
namespace {

class StepLister final : public Observer {
 public:
  void after_step(const StepView& step) override {
    steps.push_back({label_step(step), {0, step.info().flops}});
    for (const auto* values : {&step.info().inputs, &step.info().outputs}) {
      for (const ValueId value : *values) keep_alive(step.graph(), value);
    }
  }

  std::vector<StepProfile> steps;

 private:
  void keep_alive(const Graph& graph, ValueId value) {
    const Type& type = graph.type(value);
    const size_t bytes = type.is_static() ? checked_byte_size(type.dtype, type.shape.value_or(Shape())) : 0;
    size_t& counted = counted_steps_.try_emplace({&graph, value}, steps.size() - 1).first->second;
    for (; counted < steps.size(); ++counted) steps[counted].live_bytes += bytes;
  }

  /// For each tensor, the first step that does not count it yet.
  std::map<std::pair<const Graph*, ValueId>, size_t> counted_steps_;
};

/// The same inputs take the same steps, so a step is known by its position, and timing it touches nothing else.
class StepTimer final : public Observer {
 public:
  explicit StepTimer(size_t expected) { times_.reserve(expected); }
  void before_step(const StepView& /*step*/) override { stopwatch_ = {}; }
  void after_step(const StepView& /*step*/) override { times_.push_back(stopwatch_.elapsed_ms()); }

  double median_ms(size_t position, size_t steps) const {
    std::vector<double> own;
    for (size_t i = position; i < times_.size(); i += steps) own.push_back(times_[i]);
    return quantile(std::move(own), 0.5);
  }

 private:
  Stopwatch stopwatch_;
  std::vector<double> times_;
};

std::vector<KernelProfile> sum_by_kernel(const std::vector<StepProfile>& steps) {
  std::map<std::string, KernelProfile> by_name;
  for (const StepProfile& step : steps) {
    KernelProfile& sum = by_name[step.label.kernel];
    sum.kernel = step.label.kernel;
    ++sum.steps;
    sum.cost.add(step.cost);
  }
  std::vector<KernelProfile> kernels;
  kernels.reserve(by_name.size());
  for (const auto& [name, sum] : by_name) kernels.push_back(sum);
  std::sort(kernels.begin(), kernels.end(),
            [](const KernelProfile& a, const KernelProfile& b) { return a.cost.ms > b.cost.ms; });
  return kernels;
}

}  // namespace

Profile profile_steps(Session& session, std::span<const Tensor> inputs, int64_t runs) {
  std::vector<Tensor> outputs(session.model().signature().outputs.size());
  StepLister lister;
  run_observed(session, inputs, outputs, lister);
  Profile profile = {std::move(lister.steps)};

  StepTimer timer(profile.steps.size() * runs);
  for (int64_t run = 0; run < runs; ++run) run_observed(session, inputs, outputs, timer);
  for (size_t i = 0; i < profile.steps.size(); ++i) {
    profile.steps[i].cost.ms = timer.median_ms(i, profile.steps.size());
    profile.total.add(profile.steps[i].cost);
  }
  profile.kernels = sum_by_kernel(profile.steps);
  profile.peak_gflops = measure_peak_gflops(session.isa()) * session.threads();
  return profile;
}

}  // namespace plumb
