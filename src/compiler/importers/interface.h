#pragma once

#include <span>

#include "compiler/importers/import.h"

namespace plumb {

Type declared_type(const TensorInfo& info);

/// The type that the graph is built for: the declared one, or the one that `options` narrow it to. Throws if even its
/// smallest tensor is past the limits.
Type input_type(const TensorInfo& input, const ImportOptions& options);

/// For a format whose runtime resizes any input: replaces the fixed extents that `options` give otherwise, and adds a
/// line to `changes` if there are any.
void resize_input(TensorInfo& input, const ImportOptions& options, std::vector<std::string>& changes);

/// Throws if `options` give a shape for anything but one of `inputs`.
void check_shapes_name_inputs(const ImportOptions& options, std::span<const TensorInfo> inputs);

}  // namespace plumb
