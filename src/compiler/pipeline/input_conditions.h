#pragma once

#include <optional>

#include "compiler/pipeline/fixed_shapes.h"

// What becomes of a signature's conditions when its inputs change.
namespace plumb {

/// Puts the extents of `shapes` into the conditions, and drops those that are then settled. Throws if one is broken.
void settle_conditions(Signature& signature, const InputShapes& shapes);

/// For an input whose axis i is what axis `sources[i]` was. Throws if a condition reads an axis that is gone.
void move_condition_axes(Signature& signature, size_t input, const Ints& sources);

/// For an input that nobody gives.
struct TrialInput {
  std::optional<Shape> shape;    ///< Absent if the rank is not declared.
  std::optional<int64_t> value;  ///< For an integer that a condition reads.
};

/// Each free dimension is 1. If that breaks a condition, they are as near to the export's example as they can be.
std::vector<TrialInput> trial_inputs(const Signature& signature);

}  // namespace plumb
