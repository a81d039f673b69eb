#pragma once

#include <unordered_map>

#include "compiler/importers/onnx/binding.h"
#include "compiler/importers/onnx/model_state.h"
#include "compiler/importers/subgraph.h"

namespace plumb::onnx {

/// What the nodes of a function's body, or of the model's graph, inherit. Their subgraphs inherit it too.
struct Frame {
  std::unordered_map<std::string_view, int64_t> opsets;
  /// The attributes of the call, by name.
  std::unordered_map<std::string_view, const AttributeProto*> arguments;

  void import_opsets(const std::vector<Opset>& imported);
  /// The attribute that holds the value: itself, or the call's. Null if the call leaves it out.
  const AttributeProto* resolve(const AttributeProto& attribute) const;
};

/// The names of one ONNX graph or function body while its nodes are lowered.
class Scope {
 public:
  Scope(ModelState& model, Builder& builder, const Frame& frame, std::string prefix = "", int depth = 0);

  ModelState& model() const { return model_; }
  Builder& builder() const { return builder_; }
  const Frame& frame() const { return frame_; }

  /// The graph whose nodes are being lowered.
  const GraphProto& graph() const { return *graph_; }

  void define(std::string_view name, Binding binding);
  const Binding& find(std::string_view name) const;
  Binding load(const TensorProto& tensor) const;
  /// Takes the place of a value that cannot be computed.
  Binding guess(DType dtype = DType::Float32) const;

  /// Defines the initializers that are not defined yet, lowers the nodes and returns the outputs.
  Bindings lower(const GraphProto& graph);
  /// A scope that holds only what `graph` reads from this one. It builds into `target`, or in line if that is null.
  Scope nested(const GraphProto& graph, Subgraph* target, std::string_view prefix = "") const;
  /// Lowers a graph attribute of one of this scope's nodes, in such a scope.
  Bindings lower_nested(const GraphProto& graph, const Bindings& inputs, Subgraph* target,
                        std::string_view prefix = "") const;

 private:
  void lower_node(const NodeProto& node);
  Bindings try_node(const NodeProto& node, const Bindings& inputs, bool guessed);
  Bindings call(const FunctionProto& function, const NodeProto& node, const Bindings& inputs);
  Bindings guess_outputs(const NodeProto& node, const Bindings& inputs);
  /// Lowers a subgraph whose node failed, only to find what else is unsupported.
  void search_subgraph(const GraphProto& graph) const;
  bool depends_on_guess(const NodeProto& node, const Bindings& inputs) const;

  ModelState& model_;
  Builder& builder_;
  const Frame& frame_;
  const GraphProto* graph_ = nullptr;
  /// Put before the names of nodes and tensors, to tell apart the calls of a function and the copies of a body.
  std::string prefix_;
  int depth_;
  std::unordered_map<std::string_view, Binding> names_;
};

/// The inputs of a subgraph that its node provides. Old files also list the initializers.
std::vector<const ValueInfoProto*> provided_inputs(const GraphProto& graph);

}  // namespace plumb::onnx
