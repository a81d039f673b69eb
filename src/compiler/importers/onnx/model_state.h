#pragma once

#include <map>
#include <tuple>
#include <unordered_set>

#include "compiler/importers/import.h"
#include "compiler/importers/onnx/tensors.h"

namespace plumb::onnx {

/// An initializer that is also listed as an input.
struct Overridable {
  const ValueInfoProto* declaration = nullptr;
  ConstantPtr stored;
  std::string fixed_because;  ///< Empty as long as a caller may replace it.
};

/// What all the graphs and functions of one import share.
class ModelState {
 public:
  /// Throws if the model's functions are recursive or expand past the limits.
  ModelState(const ModelProto& model, const SharedBytes& file, const std::string& path);

  /// Null unless the node calls a function of the model.
  const FunctionProto* function(const NodeProto& node) const;
  /// Reports a node once, however often its graph is lowered.
  void refuse(const NodeProto& node, std::string reason);
  /// Counts work in nodes, so that no way of nesting or unrolling makes an import endless.
  void spend(size_t nodes);
  /// Another seed for each random node that brings none.
  int64_t next_seed() { return ++seeds_; }

  TensorStore tensors;
  CustomKernels custom_kernels;
  std::vector<Overridable> overridables;
  std::vector<UnsupportedNode> unsupported;
  /// How many values have been guessed in place of those of unsupported nodes.
  int64_t guesses = 0;
  /// The subgraphs of failed nodes that have been searched for unsupported ones.
  std::unordered_set<const GraphProto*> searched;

 private:
  struct Expansion {
    int64_t nodes = 0;
    int depth = 0;
  };
  using Expansions = std::map<const FunctionProto*, std::optional<Expansion>>;

  Expansion expand(const GraphProto& graph, int depth, Expansions& known) const;
  Expansion expand(const FunctionProto& function, int depth, Expansions& known) const;

  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*> functions_;
  std::unordered_set<const NodeProto*> refused_;
  size_t spent_ = 0;
  int64_t seeds_ = 0;
};

/// Throws if subgraphs and calls are nested this deep.
void check_nesting(int depth);

}  // namespace plumb::onnx
