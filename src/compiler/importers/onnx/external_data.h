#pragma once

#include <map>
#include <string>
#include <string_view>

#include "runtime/platform/file_reader.h"

namespace plumb::onnx {

/// The files beside a model that hold its large tensors. Each tensor is read into memory of its own.
class ExternalData {
 public:
  using Entries = std::map<std::string_view, std::string_view>;

  /// `model_path` is empty for a model in memory.
  explicit ExternalData(const std::string& model_path);

  /// The `size` bytes that a tensor's entries point to. Throws if they lie outside the folder or the file.
  SharedBytes read(const Entries& entries, size_t size);

 private:
  const FileReader& file(std::string_view location);

  std::string folder_;
  std::string target_folder_;  ///< Of the file that the model is a link to, if it is one.
  // Only the latest file stays open, since a model may have one for each tensor.
  std::string_view location_;
  std::unique_ptr<FileReader> file_;
};

}  // namespace plumb::onnx
