#pragma once

#include <string>

#include "runtime/plan/backend.h"

namespace plumb {

/// The source tensor that a value stands for, or else its type.
std::string name_of_value(const Graph& graph, ValueId value);
/// The source nodes that a step covers, as "conv3+relu3". A node without a name goes by its operator.
std::string name_of_step(const Graph& graph, const StepInfo& step);

/// Reports the steps that the host computes as layers, and passes them on to another observer, if there is one.
class StepTracer final : public Observer {
 public:
  StepTracer(const Trace& trace, Observer* next) : trace_(trace), next_(next) {}

  /// The observer to run with.
  Observer* if_tracing() { return trace_ ? this : next_; }
  void before_step(const StepView& step) override;
  void after_step(const StepView& step) override;

 private:
  const Trace& trace_;
  Observer* next_;
  double start_us_ = 0;
};

}  // namespace plumb
