#pragma once

#include <span>
#include <vector>

#include "plumb/signature.h"

namespace plumb {

/// Artifacts store these numbers. Each operation means what it does in Python, and a truth value is 0 or 1.
enum class SizeOperation : uint8_t {
  Number,
  Extent,  ///< Of one axis of an input.
  Value,   ///< Of an input that is an int64 scalar.
  // One operand.
  Not,
  Negate,
  Abs,
  Floor,
  Ceil,
  Trunc,
  Round,
  Log2,
  // Two.
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  Min,
  Max,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  And,
  Or,
  Choose,  ///< a if b else c
};

constexpr int operand_count(SizeOperation operation) {
  using enum SizeOperation;
  return operation < Not ? 0 : operation < Add ? 1 : operation < Choose ? 2 : 3;
}

struct SizeTerm {
  SizeOperation operation = SizeOperation::Number;
  /// For an extent or a value, that of the export's example.
  double number = 0;
  uint32_t input = 0;
  uint32_t axis = 0;

  bool reads_input() const { return operation == SizeOperation::Extent || operation == SizeOperation::Value; }
};

/// Arithmetic on the sizes of a model's inputs, in postfix order and float64.
struct SizeFormula {
  static constexpr int most_depth = 64;
  std::vector<SizeTerm> terms;

  /// Throws unless the terms make one formula of what `inputs` declare.
  void check(std::span<const TensorInfo> inputs) const;
  /// `inputs` must fit their declarations. Without them, each term's own number counts. It allocates nothing.
  double evaluate(std::span<const Tensor> inputs = {}) const;
};

}  // namespace plumb
