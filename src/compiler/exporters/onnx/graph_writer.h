#pragma once

#include <optional>
#include <string_view>

#include "compiler/exporters/onnx/document.h"
#include "runtime/graph/graph.h"

namespace plumb::onnx_export {

/// Translates one graph, node by node. The operators' translations build with it.
class GraphWriter {
 public:
  GraphWriter(Document& document, OnnxGraph& target, const Graph& graph);

  /// `inputs` stand for the inputs of the graph, and may belong to an enclosing one.
  Ids write(const Ids& inputs);
  /// `id` if it can become a graph output, otherwise a copy of it.
  Id as_output(Id id);

  const Graph& graph() const { return graph_; }
  Document& document() const { return document_; }
  /// The node being translated.
  const Node& node() const { return *node_; }
  bool has(size_t i) const { return node_->input(i) != no_value; }
  const Type& type(size_t i) const { return graph_.type(node_->input(i)); }
  /// Null unless the input is a constant.
  Tensor known(size_t i) const;
  std::optional<Ints> known_ints(size_t i) const;
  Id id_of(ValueId value);
  Id input(size_t i) { return id_of(node_->input(i)); }
  Id input_as(size_t i, DType dtype);
  /// An input of one element, as `dtype` and with that shape.
  Id single_input(size_t i, DType dtype, const Ints& shape = {});
  Ids inputs();

  /// Whether the file's opset is at least this.
  bool has_opset(int64_t opset) const { return document_.opset >= opset; }
  void need_opset(int64_t opset);

  Ids add_node(std::string_view op, Ids inputs, size_t outputs, Attributes attributes = {});
  Id add(std::string_view op, Ids inputs, Attributes attributes = {});
  void name_last_node(std::string name) { target_.nodes.back().name = std::move(name); }
  Id constant(Tensor tensor);
  Id ints(const Ints& values);
  /// In the type of the node's first input.
  Id number(double value);
  Id cast(Id x, DType to);
  /// Merges with a Transpose before it.
  Id transpose(Id x, const Ints& permutation);
  /// What `x` is a Transpose of, if it is one.
  std::optional<std::pair<Id, Ints>> transposed(Id x) const;
  Id reduce(std::string_view op, Id x, const Ints& axes, bool keep_dims);

 private:
  void write_node(const Node& node);

  Document& document_;
  OnnxGraph& target_;
  const Graph& graph_;
  const Node* node_ = nullptr;
  Ids ids_;
  std::map<Id, std::pair<Id, Ints>> transposes_;
  /// The outputs of this graph's nodes that are not graph outputs yet.
  std::set<Id> computed_;
};

/// Each gives the node's results, or nothing for an operator of another family.
std::optional<Ids> write_arithmetic(GraphWriter& out, const Op& op);
std::optional<Ids> write_layer(GraphWriter& out, const Op& op);
std::optional<Ids> write_movement(GraphWriter& out, const Op& op);
std::optional<Ids> write_sampling(GraphWriter& out, const Op& op);
std::optional<Ids> write_sequence(GraphWriter& out, const Op& op);

[[noreturn]] void fail_as_inexpressible(std::string_view what);
inline int64_t flag(bool value) { return value ? 1 : 0; }
inline std::optional<Ids> as_results(Id only) { return only == left_out ? std::nullopt : std::optional(Ids{only}); }

}  // namespace plumb::onnx_export
