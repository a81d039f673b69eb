#pragma once

#include <map>
#include <span>
#include <string>

#include "runtime/graph/network.h"

namespace plumb {

using InputShapes = std::map<std::string, Shape>;

/// Those of `shapes` that name an input of `signature`. Throws for one that contradicts its input.
InputShapes shapes_for(const Signature& signature, const InputShapes& shapes);

/// Throws for a shape that names none of `inputs`.
void check_shape_names(const InputShapes& shapes, std::span<const TensorInfo> inputs);

/// Narrows the inputs to `shapes`, and the outputs to what the graph then gives, and records each change.
void fix_shapes(Network& network, const InputShapes& shapes);
/// The shapes that `fix_shapes` was given.
InputShapes recorded_shapes(const Provenance& provenance);
/// The same, if one of them resized an input that the source fixes. Otherwise none.
InputShapes resized_shapes(const Network& network);

}  // namespace plumb
