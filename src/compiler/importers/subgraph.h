#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "compiler/importers/expr.h"

namespace plumb {

/// The values of the enclosing graph that the subgraphs of one node read, in the order of the node's inputs.
struct Captures {
  Exprs values;
  std::unordered_map<ValueId, size_t> positions;
};

/// A branch or a loop body that is being built.
class Subgraph {
 public:
  /// How much the subgraph is told of the values that enter it.
  enum class Knowledge { Everything, Ranks, ElementTypes };

  Subgraph(const Builder& outer, Captures& captures, Knowledge knowledge);

  Builder& builder() { return builder_; }
  /// All inputs come before the first capture.
  Expr input(Type type);
  /// A value of the enclosing graph, as this one sees it. A constant is shared, not passed.
  Expr capture(Expr outer);
  /// Also takes whatever another subgraph of the node has captured since.
  GraphPtr finish(const Exprs& outputs);

 private:
  void add_captured_inputs();

  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Builder builder_{*graph_};
  Captures& captures_;
  Knowledge knowledge_;
  Exprs captured_inputs_;
};

/// Whether the error says that types, shapes or values do not fit together.
bool is_fault_of_model(const Error& error);

// A subgraph may never run, so shapes that do not fit it are no fault of the model: it is then built again with less
// knowledge. The functions below may therefore be called several times, and the last call counts.

using BranchBuilder = std::function<Exprs(Subgraph& branch)>;
Exprs build_if(Expr condition, const BranchBuilder& then_branch, const BranchBuilder& else_branch);

/// Maps (iteration, condition, carried...) to (condition, carried..., slices...).
using BodyBuilder = std::function<Exprs(Subgraph& body, const Exprs& inputs)>;
/// Returns the carried values and then the stacked slices. The trip count and the condition may be left out.
Exprs build_loop(Builder& builder, Expr trip_count, Expr condition, const Exprs& initial, const BodyBuilder& body);

}  // namespace plumb
