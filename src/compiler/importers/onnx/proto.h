#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "plumb/signature.h"
#include "runtime/core/shape.h"

/// The parts of ONNX's messages that Plumb reads. All text and tensor data point into the file.
namespace plumb::onnx {

using Names = std::vector<std::string_view>;

/// A TensorProto or SparseTensorProto, still encoded.
struct TensorProto {
  std::string_view name;
  std::string_view message;
  bool sparse = false;
};

struct ValueInfoProto {
  std::string_view name;
  /// "a sequence" or the like, if the value is no dense tensor.
  std::string_view container;
  int64_t element_type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto;

enum class AttributeType { Undefined, Float, Int, String, Tensor, Graph, Floats, Ints, Strings, Other };

struct AttributeProto {
  std::string_view name;
  /// In a function: the attribute of the call that gives the value.
  std::string_view reference;
  AttributeType type = AttributeType::Undefined;
  /// A single value is a list of one.
  Ints ints;
  std::vector<float> floats;
  Names strings;
  TensorProto tensor;
  std::shared_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view op;
  std::string_view domain;  ///< Empty for the default domain, however the file spells it.
  std::string_view overload;
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
};

struct GraphProto {
  std::string_view name;
  std::vector<NodeProto> nodes;  ///< In an order in which they can run.
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  /// What the graph and its subgraphs read from enclosing graphs.
  Names free_names;
};

struct Opset {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Names attribute_names;
  std::vector<Opset> opsets;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::vector<Opset> opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

/// Also sorts the nodes of every graph. Throws for a damaged file, a cycle, or a name that is defined twice.
ModelProto parse_model(std::string_view bytes);

/// The node's own name, or else that of its first output.
std::string_view display_name(const NodeProto& node);
/// "Relu", or "com.microsoft.Gelu" outside the default domain.
std::string qualified_op(const NodeProto& node);

}  // namespace plumb::onnx
