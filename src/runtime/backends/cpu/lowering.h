#pragma once

#include <string>

#include "runtime/backends/cpu/costs.h"
#include "runtime/backends/cpu/program.h"
#include "runtime/backends/cpu/storage.h"
#include "runtime/core/build_parts.h"
#include "runtime/plan/step_planner.h"

namespace plumb::cpu {

/// Turns a bound graph into a schedule, one step at a time. A step emits actions.
class Lowering final : public StepPlanner {
 public:
  /// `in_fp16` lets float32 layers compute in fp16, where the kernels have it and the numbers allow.
  Lowering(GraphPtr partition, const Kernels& kernels, const ThreadPool& pool, bool in_fp16);

  /// Calls `lower` for each node that no earlier step absorbed.
  Schedule run(void (*lower)(Lowering& plan, const Node& node), const Trace& trace = {});

  const Kernels& kernels() const { return kernels_; }
  const Costs& costs() const { return *kernels_.costs; }
  int threads() const { return threads_; }
  /// Whether a node reads its first input as float32, which may stand for a shorter float.
  bool computes_in_float32(const Node& node) const { return type_in(node, node.inputs[0]) == DType::Float32; }
  /// Whether it does so in fp16, which only a few kinds of step can.
  bool computes_in_fp16(const Node& node) const {
    return in_fp16_ && type_in(node, node.inputs[0]) == DType::Float16 &&
           storage_type(node.outputs[0]) == DType::Float16 && takes_fp16(graph(), node);
  }
  bool computes_in_floats(const Node& node) const { return computes_in_float32(node) || computes_in_fp16(node); }
  /// Calls `body` with the type in which the current step holds its floats, `float` or `HalfBits`, as its template
  /// argument.
  template <class Body>
  decltype(auto) with_floats(const Body& body) const {
#ifdef __aarch64__
    if constexpr (has_isa("neon_fp16")) {
      if (computes_in_fp16(*node_)) return body.template operator()<HalfBits>();
    }
#endif
    return body.template operator()<float>();
  }
  /// Of that type.
  int lanes() const { return computes_in_fp16(*node_) ? kernels_.half->lanes : kernels_.lanes; }

  /// The dense elements of a value, or the null pointer for one that is left out.
  Ref dense(ValueId value) { return value == no_value ? Ref{} : fitted(view(value), Fit::Dense).start; }
  std::optional<DType> operand_type(ValueId value) const override { return type_in(*node_, value); }
  /// Some form of a value's elements, in that type.
  Tensor as_operand(ValueId value, Tensor own) const;
  /// The elements of a constant in the step's type for them, or no tensor for an input that is left out.
  Tensor elements(ValueId constant) const;
  /// Keeps a tensor for as long as the plan.
  View hold(Tensor tensor);
  /// A form of a constant, made once for all plans and sessions.
  Ref derived(ValueId constant, const std::string& key, const std::function<Tensor()>& make);

  void emit(Action action) { schedule_.actions.push_back(std::move(action)); }
  void copy(const View& from, const View& to) override;
  View zero(DType dtype) override { return hold(Tensor::zeros(dtype, {})); }
  /// Asks for this much memory per thread in `RunContext::parallel`.
  void reserve_scratch(int64_t floats);
  /// How many threads work of about this many cycles pays for. On unequal cores each counts as several.
  int threads_for(double cycles) const;
  int threads_for(int64_t count, double cycles_each) const {
    return threads_for(static_cast<double>(count) * cycles_each);
  }

 private:
  DType type_in(const Node& node, ValueId value) const;
  DType storage_type(ValueId value) const override { return storage_types_[value]; }
  bool may_absorb(const Node& node) const override;
  View place_constant(ValueId value) override;
  void end_step(StepInfo step) override;
  Ref add_outside(Buffer buffer);

  const Kernels& kernels_;
  int threads_;
  int shares_;
  bool in_fp16_;
  std::vector<DType> storage_types_;
  const Node* node_ = nullptr;  ///< The first of the current step.
  Schedule schedule_;
};

/// Of one float in a product.
inline double multiply_add_cycles(const Lowering& plan) { return plan.costs().multiply_add / plan.lanes(); }

}  // namespace plumb::cpu
