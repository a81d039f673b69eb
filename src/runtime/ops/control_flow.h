#pragma once

#include <functional>
#include <vector>

#include "runtime/graph/op.h"

namespace plumb {

/// (condition, captured...) -> the outputs of one branch. Both branches take all the captured values.
/// Plans bind the condition and inline the branch, so no backend sees this operator.
struct If {
  static constexpr std::string_view name = "If";
  static constexpr uint32_t shape_operands = operand_set(0);
  GraphPtr then_branch;
  GraphPtr else_branch;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (condition, x) -> x, or an error with `message` if the condition is false. Plans bind the condition, so no backend
/// sees this operator.
struct Assert {
  static constexpr std::string_view name = "Assert";
  static constexpr uint32_t shape_operands = operand_set(0);
  std::string message;

  void check(const Tensor& condition) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (trip count?, condition?, carried..., captured...) -> (carried..., stacked...).
/// The body maps (iteration, condition, carried..., captured...) to (condition, carried..., slices...), and the
/// slices of all iterations are stacked along a new first axis. The runtime runs it, so no backend sees it.
struct Loop {
  static constexpr std::string_view name = "Loop";
  GraphPtr body;
  int64_t carried = 0;

  /// Runs the body once, and returns tensors that later calls leave alone.
  using BodyRunner = std::function<std::vector<Tensor>(std::span<const Tensor> inputs, Draw draw)>;
  std::vector<Tensor> iterate(const Inputs& in, const BodyRunner& run_body) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
