#pragma once

#include <functional>
#include <span>

#include "compiler/importers/import.h"
#include "compiler/importers/torch/program.h"

namespace plumb {

/// Whether the bytes are a zip file that names the members of a .pt2 archive. A truncated one still counts.
bool looks_like_pt2(std::span<const std::byte> bytes);

/// Reads JSON and raw tensors, and never a pickle. The caller fills in the provenance and puts the file's name in
/// errors.
Imported import_pt2(std::span<const std::byte> bytes, const ImportOptions& options = {});

namespace torch {

/// Gives a parameter, buffer or constant by its name in the module.
using WeightSource = std::function<Tensor(const std::string& path, const TensorMeta& recorded)>;
Imported import_program(const Program& program, const WeightSource& weights, const ImportOptions& options);

}  // namespace torch
}  // namespace plumb
