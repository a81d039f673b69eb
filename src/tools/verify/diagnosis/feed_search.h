#pragma once

// Causes at the inputs, which only running the model again can reproduce.

#include "tools/verify/diagnosis/case.h"
#include "tools/verify/diagnosis/input_causes.h"

namespace plumb {

/// The mistakes under which the model comes nearest to the data of the `suspects`, whatever else has happened to that.
Feed search_feeds(const std::vector<const Case*>& suspects, const Truth& truth, const std::vector<TensorInfo>& declared,
                  const Feeding& feeding);

/// All of the run, with other inputs. Nothing if the model refuses them.
std::optional<Truth> fed_with(const Truth& truth, const std::vector<Tensor>& inputs);

/// How much a tensor of this size counts beside others.
double weight_of(int64_t size);

}  // namespace plumb
