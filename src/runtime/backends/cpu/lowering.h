#pragma once

#include <string>

#include "runtime/backends/cpu/program.h"
#include "runtime/plan/step_planner.h"

namespace plumb::cpu {

/// Turns a bound graph into a schedule, one step at a time. A step emits actions.
class Lowering final : public StepPlanner {
 public:
  Lowering(GraphPtr partition, const Kernels& kernels, int threads);

  /// Calls `lower` for each node that no earlier step absorbed.
  Schedule run(void (*lower)(Lowering& plan, const Node& node), const Trace& trace = {});

  const Kernels& kernels() const { return kernels_; }
  int threads() const { return threads_; }

  /// The dense elements of a value, or the null pointer for one that is left out.
  Ref dense(ValueId value) { return value == no_value ? Ref{} : fitted(view(value), Fit::Dense).start; }
  /// Keeps a tensor for as long as the plan.
  View hold(Tensor tensor);
  /// A form of a constant, made once for all plans and sessions.
  Ref derived(ValueId constant, const std::string& key, const std::function<Tensor()>& make);

  void emit(Action action) { schedule_.actions.push_back(std::move(action)); }
  void copy(const View& from, const View& to) override;
  View zero(DType dtype) override { return hold(Tensor::zeros(dtype, {})); }
  /// Asks for this much memory per thread in `RunContext::parallel`.
  void reserve_scratch(int64_t floats);
  /// How many threads work of about this many cycles pays for.
  int threads_for(double cycles) const;

 private:
  View place_constant(ValueId value) override;
  void end_step(StepInfo step) override;
  Ref add_outside(Buffer buffer);

  const Kernels& kernels_;
  int threads_;
  Schedule schedule_;
};

/// The elements of a constant, or no tensor for an input that is left out.
inline Tensor constant_tensor(const Lowering& plan, ValueId value) {
  return value == no_value ? Tensor() : plan.graph().constant(value)->tensor();
}

}  // namespace plumb::cpu
