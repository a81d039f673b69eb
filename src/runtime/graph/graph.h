#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/constant.h"
#include "runtime/graph/op.h"

namespace plumb {

using ValueId = int32_t;
using NodeId = int32_t;
using ValueIds = std::vector<ValueId>;

/// An optional input that is left out.
constexpr ValueId no_value = -1;
constexpr NodeId no_node = -1;

/// A tensor of the source model that a value stands for: source = transpose(value, permutation).
struct SourceTensor {
  std::string name;
  Ints permutation;  ///< Empty when the layouts agree.

  bool operator==(const SourceTensor&) const = default;
};

/// A node of the source model, with its operator's name in that format.
struct SourceNode {
  std::string name;
  std::string op;

  bool operator==(const SourceNode&) const = default;
};

/// The source nodes whose work a node does, in source order.
using Origin = std::vector<SourceNode>;

/// A graph input, a constant, or a node's output. It is row-major in the order of its shape.
struct Value {
  Type type;
  ConstantPtr constant;
  NodeId producer = no_node;
  std::vector<SourceTensor> sources;
};

struct Node {
  Op op;
  ValueIds inputs;
  ValueIds outputs;
  Origin origin;

  /// `no_value` if the input is left out.
  ValueId input(size_t i) const { return i < inputs.size() ? inputs[i] : no_value; }
};

/// Nodes in an order in which they can run. A graph only grows, and each node is checked by its shape rule as it is
/// added, so no graph is ever cyclic or ill-typed. A pass builds a new graph from the old one.
///
/// A subgraph sees nothing of its parent: what it captures is passed as inputs. An output may be any value, also an
/// input or a constant, and may be listed twice. Adding to a graph invalidates references into it.
class Graph {
 public:
  ValueId add_input(Type type);
  ValueId add_constant(ConstantPtr constant);
  ValueId add_constant(Tensor tensor);
  /// Returns the node's outputs. An error names the node.
  ValueIds add_node(Op op, ValueIds inputs, Origin origin = {});
  /// As `add_node`, for a node whose output types are known: a copy of one with inputs of the same types.
  ValueIds add_typed_node(Op op, ValueIds inputs, Types output_types, Origin origin);
  void add_output(ValueId value);
  /// Records that `value` stands for a source tensor.
  void add_source(ValueId value, SourceTensor source);

  /// The output types that `add_node` would give.
  Types infer(const Op& op, const ValueIds& inputs) const;

  const ValueIds& inputs() const { return inputs_; }
  const ValueIds& outputs() const { return outputs_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const Node& node(NodeId id) const { return nodes_[id]; }
  const Value& value(ValueId id) const { return values_[id]; }
  ValueId value_count() const { return static_cast<ValueId>(values_.size()); }
  NodeId node_count() const { return static_cast<NodeId>(nodes_.size()); }

  const Type& type(ValueId id) const { return values_[id].type; }
  /// Null unless `id` is a constant.
  const Constant* constant(ValueId id) const { return id == no_value ? nullptr : values_[id].constant.get(); }
  /// Null unless a node computes `id`.
  const Node* producer(ValueId id) const {
    return id == no_value || values_[id].producer == no_node ? nullptr : &nodes_[values_[id].producer];
  }

 private:
  ValueId add_value(Value value);
  void check_id(ValueId id) const;

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  ValueIds inputs_;
  ValueIds outputs_;
};

/// For each value, how many node inputs and graph outputs read it.
std::vector<int> count_uses(const Graph& graph);

/// "node 'conv3' (Conv)", in the source model's words where they are known.
std::string describe_node(const Op& op, const Origin& origin);
/// One line per node, for people.
std::string to_string(const Graph& graph);

}  // namespace plumb
