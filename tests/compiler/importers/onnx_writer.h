#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/importers/onnx/onnx_importer.h"

namespace plumb {

/// A serialised float32 TensorProto.
std::string onnx_tensor(const std::string& name, const Shape& shape, const std::vector<float>& values);

/// Writes small float32 models of opset 23.
class OnnxWriter {
 public:
  /// An extent of -1 is free.
  OnnxWriter& input(const std::string& name, const Shape& shape);
  /// Its elements are 1, 2, 3, ...
  OnnxWriter& initializer(const std::string& name, const Shape& shape);
  /// An unnamed node with integer attributes.
  OnnxWriter& node(const std::string& op, const std::vector<std::string>& inputs, const std::string& output,
                   const std::map<std::string, int64_t>& attributes = {});

  /// The model, whose output is "y".
  std::string bytes() const;
  Imported imported(const ImportOptions& options = {}) const;

 private:
  std::string graph_;
};

}  // namespace plumb
