#pragma once

#include <deque>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "compiler/importers/expr.h"
#include "compiler/importers/torch/program.h"
#include "plumb/unsupported.h"

namespace plumb::torch {

struct SourceOperator;

/// What all the graphs of a program share while they are lowered.
struct ProgramState {
  std::vector<UnsupportedNode> unsupported;
  std::set<const FxNode*> refused;
  /// Assertions that the graph need not make.
  std::set<const FxNode*> checked_in_signature;
  /// The stored inputs of the main graph that it writes to.
  std::set<std::string> written;
  int64_t steps = 0;
};

/// Lowers one graph. The default export keeps in-place operators, so a write to a tensor must reach every view of
/// the same memory: it is carried up to the tensor that owns the memory, and other views are made again when read.
class Scope {
 public:
  /// `prefix` keeps the names of a subgraph apart from its parent's.
  Scope(ProgramState& state, Builder& builder, const FxGraph& graph, std::string prefix = "");

  Builder& builder() const { return builder_; }
  /// A value that is `stored` outlives the run. A write to it is noted in the main graph, and refused in a subgraph.
  void define(const std::string& name, Expr value, bool stored = false);
  /// Stands in for a value that is not supported, so that the rest of the graph is still checked.
  Expr guess(const std::string& name) const;
  /// Lowers the nodes, and returns the outputs. An output that is None is left out.
  Exprs lower();
  /// Lowers a subgraph of the current node into `target`, which `inputs` belong to.
  Exprs lower_nested(const FxGraph& graph, const Exprs& inputs, Builder& target) const;

  /// Makes the graph refuse to give its outputs unless `condition`, which `node` asserts, is true.
  void add_assertion(const FxNode& node, Expr condition, std::string_view claim);

  /// A tensor, a symbol, or a number as a tensor of rank 0.
  Expr value(const Argument& argument);
  Expr value(const std::string& name) { return read(slot_of(name)); }
  const TensorMeta& meta(const std::string& name) const;
  bool is_used(const std::string& name) const { return used_.contains(name); }
  /// Null unless a node computes the argument.
  const FxNode* producer(const Argument& argument) const;

 private:
  struct Slot {
    Expr value;
    bool stored = false;
    /// For a view: the tensor that it is a view of, and the output of a node that makes it.
    Slot* parent = nullptr;
    const FxNode* node = nullptr;
    size_t output = 0;
    int depth = 0;
    Slot* owner = this;
    /// How many writes to the owner's memory `value` has seen.
    int64_t version = 0;
    std::string name;  ///< If it is stored.
  };

  struct Assertion {
    Expr condition;
    std::string message;
    Origin origin;
  };

  /// The inputs that the first argument of `node` is computed from.
  std::vector<std::string> inputs_behind(const FxNode& node) const;
  Expr asserted(Expr output);

  void mark_used(const Argument& argument);
  void bind(const std::string& name, Slot& slot);
  Slot& slot_of(const std::string& name) const;
  Expr read(Slot& slot);
  void write(Slot& slot, Expr value);
  Expr written_back(const Slot& view, Expr value);

  bool touches_complex(const FxNode& node) const;
  void lower_node(const FxNode& node);
  void lower_supported(const FxNode& node);
  void bind_view(const FxNode& node, size_t output, Expr value, Slot& parent);
  /// With `self`, that stands in for the node's first input.
  Exprs evaluate(const FxNode& node, const SourceOperator& entry, Expr self = {});

  ProgramState& state_;
  Builder& builder_;
  const FxGraph& graph_;
  std::string prefix_;
  std::deque<Slot> slots_;
  std::unordered_map<std::string, Slot*> names_;
  std::unordered_map<std::string, const FxNode*> producers_;
  std::unordered_set<std::string> used_;
  std::vector<Assertion> assertions_;
};

}  // namespace plumb::torch
