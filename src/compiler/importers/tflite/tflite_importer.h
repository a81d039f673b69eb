#pragma once

#include <span>

#include "compiler/importers/import.h"
#include "runtime/platform/mapped_file.h"

namespace plumb {

bool looks_like_tflite(std::span<const std::byte> bytes);

/// The keys of the SignatureDefs, if there are several. Each is then a model of its own.
std::vector<std::string> tflite_model_names(std::span<const std::byte> bytes);

/// Imports the SignatureDef with the key `name`, or else the first subgraph. The caller fills in the provenance and
/// puts the file's name in errors.
Imported import_tflite(const SharedBytes& file, const ImportOptions& options = {}, const std::string& name = {});

}  // namespace plumb
