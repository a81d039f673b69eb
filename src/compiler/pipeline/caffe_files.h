#pragma once

#include <string>

#include "compiler/importers/import.h"
#include "runtime/platform/mapped_file.h"

namespace plumb {

/// Imports a prototxt with the weights that `options` names, or else those that lie beside it.
Imported import_caffe_files(const SharedBytes& prototxt, const std::string& path, const ImportOptions& options);

}  // namespace plumb
