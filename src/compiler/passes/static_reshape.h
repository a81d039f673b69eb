#pragma once

#include <algorithm>

#include "runtime/core/shape.h"

namespace plumb::passes {

/// Whether a Reshape can take `shape` as its target: `unknown_dim` reads as -1 there, and 0 has another meaning.
inline bool is_reshape_target(const Shape& shape) {
  return std::count(shape.begin(), shape.end(), unknown_dim) <= 1 && std::count(shape.begin(), shape.end(), 0) == 0;
}

}  // namespace plumb::passes
