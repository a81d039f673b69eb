#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/mapped_file.h"

namespace plumb::onnx {

/// The files beside a model that hold its large tensors. Each is mapped once.
class ExternalData {
 public:
  using Entries = std::map<std::string_view, std::string_view>;

  explicit ExternalData(std::string folder) : folder_(std::move(folder)) {}

  /// The `size` bytes that a tensor's entries point to. Throws if they lie outside the folder or the file.
  SharedBytes read(const Entries& entries, size_t size);

 private:
  const SharedBytes& file(std::string_view location);

  std::string folder_;
  std::map<std::string_view, SharedBytes> files_;
};

}  // namespace plumb::onnx
