#pragma once

#include <span>
#include <string>

#include "compiler/importers/import.h"
#include "runtime/platform/mapped_file.h"

namespace plumb {

/// Whether the bytes begin as an ONNX model does. A truncated model still counts.
bool looks_like_onnx(std::span<const std::byte> bytes);

/// External data is read from beside `path`, which is empty for a model in memory. The caller fills in the provenance
/// and puts the file's name in errors.
Imported import_onnx(const SharedBytes& file, const std::string& path, const ImportOptions& options = {});

/// Reads a serialised TensorProto, as in the `.pb` files of ONNX's test data.
Tensor read_onnx_tensor(std::span<const std::byte> bytes, std::string* name = nullptr);

}  // namespace plumb
