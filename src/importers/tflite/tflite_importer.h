#pragma once

#include <span>

#include "core/mapped_file.h"
#include "importers/import.h"

namespace plumb {

bool looks_like_tflite(std::span<const std::byte> bytes);

/// The caller fills in the provenance and puts the file's name in errors.
Imported import_tflite(const SharedBytes& file, const ImportOptions& options = {});

}  // namespace plumb
