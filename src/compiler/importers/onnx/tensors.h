#pragma once

#include <unordered_map>

#include "compiler/importers/onnx/external_data.h"
#include "compiler/importers/onnx/proto.h"
#include "runtime/graph/constant.h"

namespace plumb::onnx {

struct StoredTensor {
  ConstantPtr constant;  ///< Null if Plumb cannot hold the element type.
  int64_t element_type = 0;
};

/// Decodes a model's tensors, each once. Aligned raw data is used in place.
class TensorStore {
 public:
  TensorStore(std::shared_ptr<const void> file_owner, const std::string& model_path)
      : file_owner_(std::move(file_owner)), external_(model_path) {}

  /// An error names the tensor.
  const StoredTensor& get(const TensorProto& proto);

 private:
  std::shared_ptr<const void> file_owner_;
  ExternalData external_;
  std::unordered_map<const TensorProto*, StoredTensor> decoded_;
};

}  // namespace plumb::onnx
