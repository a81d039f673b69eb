#pragma once

#include <string>
#include <vector>

#include "compiler/pipeline/fixed_shapes.h"
#include "plumb/signature.h"

namespace plumb {

/// Reads "NAME=1x3x224x224" or "NAME=1,3,224,224". A shape without a name is filed under the empty one.
InputShapes parse_shapes(const std::vector<std::string>& specs);

/// Gives a shape without a name to the only input. Throws if there are several.
InputShapes name_shapes(InputShapes shapes, const Signature& signature);

/// The signature with the inputs' dimensions fixed. Throws for an unknown name, or a shape that does not fit.
Signature with_shapes(Signature signature, const InputShapes& shapes);

}  // namespace plumb
