#pragma once

// The JSON of Polygraphy's `--save-inputs` and `--save-outputs`.

#include <cstddef>
#include <span>

#include "compiler/files/named_array.h"

namespace plumb {

struct PolygraphyRun {
  std::string runner;  ///< Empty for inputs.
  NamedArrays arrays;
};

/// The first iteration of each runner. It is never empty.
std::vector<PolygraphyRun> read_polygraphy(std::span<const std::byte> bytes);

}  // namespace plumb
