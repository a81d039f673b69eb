#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "compiler/passes/demand.h"
#include "compiler/passes/use_counts.h"
#include "runtime/ops/builder.h"

namespace plumb::passes {

/// A node whose operator is a `T`, or nothing. Unlike a reference, it stays valid while the graph grows.
/// `NodeOf<Op>` is any node.
template <class T>
class NodeOf {
 public:
  NodeOf() = default;
  NodeOf(const Graph& graph, NodeId id) : graph_(&graph), id_(id) {}

  explicit operator bool() const { return id_ != no_node && operator->() != nullptr; }
  const T* operator->() const {
    if constexpr (std::is_same_v<T, Op>) {
      return &node().op;
    } else {
      return node().op.template as<T>();
    }
  }
  const T& operator*() const { return *operator->(); }

  ValueId input(size_t i) const { return node().input(i); }
  ValueIds inputs() const { return node().inputs; }
  ValueId output() const { return node().outputs.front(); }

 private:
  const Node& node() const { return graph_->node(id_); }

  const Graph* graph_ = nullptr;
  NodeId id_ = no_node;
};

/// What a rule sees: the graph so far, already rewritten, and a builder for the replacement.
class Rewriter : public Builder {
 public:
  /// `demand` is that on the node at hand.
  Rewriter(Graph& graph, const UseCounts& uses, Demand demand) : Builder(graph), uses_(uses), demand_(demand) {}

  /// How many node inputs and graph outputs read `value`, counting the nodes that are still to come.
  int uses(ValueId value) const { return uses_.of(value); }
  /// Whether the replacement must round as the node does.
  bool must_be_exact() const { return demand_.exact; }
  /// The same, for a rule that only matters to values which are exact so far.
  bool must_stay_exact() const { return demand_.must_stay_exact(); }

  /// -1 if unknown.
  int rank(ValueId value) const { return graph().type(value).rank(); }
  DType dtype(ValueId value) const { return graph().type(value).dtype; }
  bool is_constant(ValueId value) const { return graph().constant(value) != nullptr; }

  template <class T>
  NodeOf<T> producer(ValueId value) const {
    return value == no_value ? NodeOf<T>() : NodeOf<T>(graph(), graph().value(value).producer);
  }
  /// The producer, if one consumer alone needs `value`, so that it can be fused away.
  template <class T>
  NodeOf<T> fusable(ValueId value) const {
    return value != no_value && uses(value) == 1 ? producer<T>(value) : NodeOf<T>();
  }
  NodeOf<Unary> fusable(ValueId value, UnaryKind kind) const { return of_kind(fusable<Unary>(value), kind); }
  NodeOf<Binary> fusable(ValueId value, BinaryKind kind) const { return of_kind(fusable<Binary>(value), kind); }

 private:
  template <class T, class Kind>
  static NodeOf<T> of_kind(NodeOf<T> node, Kind kind) {
    return node && node->kind == kind ? node : NodeOf<T>();
  }

  const UseCounts& uses_;
  Demand demand_;
};

/// The value that takes the place of a node's only output, or nothing if the rule does not apply.
using Replacement = std::optional<ValueId>;
using Rule = Replacement (*)(Rewriter& graph, NodeId node);
using Rules = std::vector<Rule>;

/// Makes a Rule of a function on the nodes of one operator.
template <class T, Replacement (*Function)(Rewriter&, NodeOf<T>)>
Replacement on(Rewriter& graph, NodeId id) {
  const NodeOf<T> node(graph.graph(), id);
  return node ? Function(graph, node) : std::nullopt;
}

/// Whether a Dequantize of constants stays for the rules to see.
enum class Folding { All, KeepsQuantized };

/// Applies the first rule that fits to each node, in a bounded number of sweeps. It also folds constants, inlines
/// decided branches, shares equal nodes and constants, drops dead code, and carries over source names and origins.
Graph rewrite(const Graph& graph, const Rules& rules, Folding folding = Folding::All);

}  // namespace plumb::passes
