#pragma once

#include <optional>

#include "runtime/core/shape.h"

namespace plumb::passes {

/// How a Reshape is done under a pending Transpose: bring the input under `before`, reshape it to `target`, and the
/// result is owed `after`.
struct SunkReshape {
  Ints before;
  Shape target;
  Ints after;
};

/// A Reshape splits and merges runs of axes, and these runs may lie in any order. Gives nothing if `pending` tears a
/// run apart, or if the extents are not known well enough to find the runs.
std::optional<SunkReshape> sink_reshape(const Shape& from, const Shape& to, const Ints& pending);

}  // namespace plumb::passes
