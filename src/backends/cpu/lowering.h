#pragma once

#include <string>
#include <vector>

#include "backends/cpu/homes.h"
#include "backends/cpu/program.h"
#include "runtime/memory_plan.h"

namespace plumb::cpu {

/// Turns a bound graph into a schedule, one step at a time. A step starts at one node, may absorb later ones, defines
/// the views of its results and emits actions. All that a step touches is alive together, so no result overlaps an
/// operand.
class Lowering {
 public:
  Lowering(GraphPtr graph, const Kernels& kernels, int threads);

  /// Calls `lower` for each node that no earlier step absorbed.
  Schedule run(void (*lower)(Lowering& plan, const Node& node));

  const Graph& graph() const { return graph_; }
  const Kernels& kernels() const { return kernels_; }
  int threads() const { return threads_; }
  const Shape& shape(ValueId value) const { return *graph_.type(value).shape; }
  bool is_float32(ValueId value) const { return graph_.type(value).dtype == DType::Float32; }

  /// The node that reads `value`, if nothing else does and it is still to be lowered.
  const Node* sole_consumer(ValueId value) const;
  /// Whether an earlier step has computed it. Constants and left-out inputs count.
  bool is_ready(ValueId value) const;
  void absorb(const Node& node);

  /// Of a value that is ready.
  View view(ValueId value);
  /// `source`, or a dense copy if it does not fit.
  View fitted(const View& source, Fit fit);
  /// The dense elements of a value, or the null pointer for one that is left out.
  Ref dense(ValueId value) { return value == no_value ? Ref{} : fitted(view(value), Fit::Dense).start; }
  /// Memory for this step alone.
  View temporary(DType dtype, const Shape& shape);
  /// Keeps a tensor for as long as the plan.
  View hold(Tensor tensor);
  /// A form of a constant, made once for all plans and sessions.
  Ref derived(ValueId constant, const std::string& key, const std::function<Tensor()>& make);

  /// Where `value` is wanted later, if anywhere.
  std::optional<View> home(ValueId value);
  /// Decides where the step writes `value`: at its home if that fits, otherwise in a new dense buffer. With an `order`,
  /// the fit and the returned view are those of the value transposed by it.
  View result(ValueId value, Fit fit, const Ints& order = {});
  /// Makes `value` a view of elements that exist, or that the step writes.
  void define(ValueId value, View elements);

  void emit(Action action) { schedule_.actions.push_back(std::move(action)); }
  /// Adds to the step's name and work, as profiles show them.
  void describe(std::string_view kernel, double flops = 0);
  /// Asks for this much memory per thread in `Context::parallel`.
  void reserve_scratch(int64_t floats);
  /// How many threads work of about this many cycles pays for.
  int threads_for(double cycles) const;

 private:
  Ref add_buffer(Buffer buffer, size_t arena_bytes = 0);
  View touch(View elements);
  View storage(ValueId value, int depth);
  std::optional<View> find_home(ValueId value, int depth);
  void finish_step();

  const Graph& graph_;
  const Kernels& kernels_;
  int threads_;
  Schedule schedule_;
  std::vector<Lifetime> lifetimes_;  ///< By buffer.
  std::vector<int> uses_;
  std::vector<NodeId> consumers_;
  std::vector<bool> lowered_;
  std::vector<Home> homes_;
  std::vector<std::optional<View>> storage_;  ///< By value: memory that is set aside before the value is computed.
  StepInfo step_;
};

}  // namespace plumb::cpu
