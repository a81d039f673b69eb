#pragma once

#include <span>

#include "compiler/importers/caffe/weights.h"
#include "compiler/importers/import.h"

namespace plumb {

/// Whether the bytes are text that defines a network's inputs or layers. It need not be well formed.
bool looks_like_prototxt(std::span<const std::byte> bytes);

/// The caller fills in the provenance and puts the prototxt's name in errors.
Imported import_caffe(std::span<const std::byte> prototxt, const caffe::Weights& weights,
                      const ImportOptions& options = {});

}  // namespace plumb
