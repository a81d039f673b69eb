#pragma once

#include "plumb/model.h"

namespace plumb {

enum class Filling { Zeros, Random };

/// A value for every input, with free dimensions that the model accepts. `signature` is its own, or narrower. Random
/// values are the same on every machine: floats lie in [-1, 1) and bytes take their whole range, while wider integers,
/// which are usually indices or masks, are 0 or 1.
NamedTensors make_up_inputs(const Model& model, const Signature& signature, Filling filling);

Tensor random_tensor(DType dtype, Shape shape);

}  // namespace plumb
