#pragma once

#include "compiler/importers/expr.h"
#include "compiler/importers/tflite/model_state.h"

namespace plumb::tflite {

/// What a tensor of the file stands for: a value, or the variable that a resource handle names.
struct Binding {
  Binding() = default;
  Binding(Expr value) : value(value) {}  // NOLINT(google-explicit-constructor)

  Expr value;
  std::optional<size_t> variable;
};

using Bindings = std::vector<Binding>;

/// Lowers one run of one subgraph into a builder.
class Scope {
 public:
  /// `variables` holds the present value of each of the model's variables, and is kept up to date.
  Scope(ModelState& model, const SubgraphDef& graph, Builder& builder, Exprs& variables, int depth = 0);

  /// Returns the subgraph's outputs. An unsupported operator is reported to the model, and its outputs are guessed.
  Bindings lower(const Bindings& inputs);

  Binding find(int64_t tensor);
  /// Null unless an operator that has been lowered gives the tensor.
  const OperatorDef* producer(int64_t tensor) const { return producers_[tensor]; }

  ModelState& model;
  const SubgraphDef& graph;
  Builder& builder;
  Exprs& variables;
  const int depth;

 private:
  void define(int64_t tensor, const Binding& binding);
  void lower_node(const OperatorDef& op);
  Bindings try_node(const OperatorDef& op);

  Bindings bindings_;
  std::vector<const OperatorDef*> producers_;
};

}  // namespace plumb::tflite
