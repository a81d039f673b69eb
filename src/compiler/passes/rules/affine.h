#pragma once

#include <optional>

#include "compiler/passes/rewriter.h"

namespace plumb::passes {

/// scale * x + shift on a float32 x. The constants are float64, broadcast as they would in the graph, and are null
/// where they do nothing.
struct Affine {
  ValueId x = no_value;
  Tensor scale;
  Tensor shift;
};

/// Reads a node as Add, Sub, Mul or Div with a constant. The constant is small, and of a size that no product with
/// weights overflows.
std::optional<Affine> read_affine(const Rewriter& graph, NodeOf<Binary> node);

/// outer(inner(x)), unless its constants would be larger or less tame than `read_affine` allows, or it
/// would cancel digits that the two steps keep.
std::optional<Affine> compose(const Affine& outer, const Affine& inner);

}  // namespace plumb::passes
