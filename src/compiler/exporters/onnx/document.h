#pragma once

// An ONNX model under construction.

#include <map>
#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "plumb/signature.h"
#include "runtime/core/shape.h"

namespace plumb::onnx_export {

/// A tensor of the model. It gets its name when the file is written.
using Id = int;
using Ids = std::vector<Id>;
constexpr Id left_out = -1;

struct OnnxGraph;

struct Attribute {
  std::string name;
  std::variant<int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string>,
               std::shared_ptr<OnnxGraph>>
      value;
};
using Attributes = std::vector<Attribute>;

struct OnnxNode {
  std::string op;
  std::string name;
  Ids inputs;
  Ids outputs;
  Attributes attributes;
};

struct Port {
  Id id = left_out;
  TensorInfo info;  ///< Its name is not used.
};

struct OnnxGraph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<Id, Tensor> initializers;
  std::vector<OnnxNode> nodes;
};

struct Document {
  std::string name;
  OnnxGraph graph;
  int64_t opset = 0;
  /// The lowest opset that has everything used so far.
  int64_t needed_opset = 0;
  /// By id; empty for a tensor whose name does not matter.
  std::vector<std::string> names;
  std::set<std::string> taken_names;
  std::vector<std::pair<std::string, std::string>> metadata;

  Id new_id();
  /// Does nothing if the tensor has a name, or if the name is taken.
  void suggest_name(Id id, const std::string& wanted);
};

/// ONNX's code in TensorProto.DataType.
int64_t type_code(DType dtype);

/// The file's bytes, without the nodes and initializers that no output depends on.
std::string serialize(Document document);

}  // namespace plumb::onnx_export
