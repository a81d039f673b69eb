#pragma once

#include <optional>

#include "passes/rewriter.h"

namespace plumb::passes {

/// The mean of an 8-bit image. Moving it past other arithmetic costs eight of float32's 24 bits at most.
constexpr double largest_movable_shift = 256;

/// scale * x + shift on a float32 x. The constants are float64, broadcast as they would in the graph, and are null
/// where they do nothing.
struct Affine {
  ValueId x = no_value;
  Tensor scale;
  Tensor shift;

  /// Whether the shift is small enough to be applied after other arithmetic, rather than before it, without
  /// cancelling the digits of x.
  bool has_movable_shift() const;
};

/// Reads a node as Add, Sub, Mul or Div with a constant. The constant is small, and of a size that no product with
/// weights overflows.
std::optional<Affine> read_affine(const Rewriter& graph, NodeOf<Binary> node);

/// outer(inner(x)), unless its constants would be larger or less tame than `read_affine` allows.
std::optional<Affine> compose(const Affine& outer, const Affine& inner);

}  // namespace plumb::passes
