#pragma once

#include "compiler/importers/tflite/scope.h"

namespace plumb {
struct BlockWeights;
}

namespace plumb::tflite {

/// An operator of the file, as a lowering sees it.
class TfliteNode {
 public:
  TfliteNode(Scope& scope, const OperatorDef& op) : scope_(&scope), op_(&op) {}

  Scope& scope() const { return *scope_; }
  const OperatorDef& def() const { return *op_; }
  const FlatTable& options() const { return op_->options; }

  size_t input_count() const { return op_->inputs.size(); }
  bool has(size_t i) const { return i < input_count() && op_->inputs[i] != no_tensor; }
  /// The declarations of an input and of an output.
  const TensorDef& tensor(size_t i) const;
  const TensorDef& result(size_t i = 0) const;

  Binding binding(size_t i) const;
  /// The stored elements, which are values if the tensor is quantised.
  Expr input(size_t i) const;
  Expr optional(size_t i) const { return has(i) ? input(i) : Expr(); }
  /// The numbers that the elements stand for. Left out if the input is.
  Expr real(size_t i) const;
  /// Of an input that is quantised in blocks.
  BlockWeights blocks(size_t i) const;
  /// As int64.
  Expr indices(size_t i) const { return input(i).cast(DType::Int64); }
  /// The elements of an input that must be constant.
  Ints constant_ints(size_t i) const;
  int64_t constant_int(size_t i) const;

  /// As computed, or else as declared. An extent may still be unknown.
  int rank(size_t i) const;
  int64_t dim(size_t i, int64_t axis) const;

  /// The operator that gives an input, if it is one of these.
  std::optional<TfliteNode> producer(size_t i, std::initializer_list<std::string_view> ops) const;
  /// Gives a new value to an input that is a variable tensor.
  void update(size_t i, Expr value) const;

 private:
  Scope* scope_;
  const OperatorDef* op_;
};

/// What a lowering returns. A float for a quantised output is quantised, and an integer takes the declared width.
struct Results {
  Results() = default;
  Results(Expr value) : bindings{value} {}                                  // NOLINT(google-explicit-constructor)
  Results(const Exprs& values) : bindings(values.begin(), values.end()) {}  // NOLINT(google-explicit-constructor)
  Results(Bindings all) : bindings(std::move(all)) {}                       // NOLINT(google-explicit-constructor)

  Bindings bindings;
};

template <class... Args>
[[noreturn]] void unsupported(std::string_view pattern, const Args&... arguments) {
  fail(ErrorCode::Unsupported, pattern, arguments...);
}

}  // namespace plumb::tflite
