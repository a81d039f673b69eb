#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/files/image_input.h"
#include "plumb/signature.h"
#include "tools/verify/diagnosis/cause.h"

namespace plumb {

/// A mistake in feeding a model, and the inputs that it leads to.
struct InputMistake {
  std::string input;
  Cause cause;
  std::vector<Tensor> inputs;
  double misfit = 0;
};

/// How far the model's results for these inputs are from the data. 0 is a perfect fit.
using Misfit = std::function<double(const std::vector<Tensor>& inputs)>;

/// The usual mistake that fits best: swapped inputs, another layout, BGR, another normalisation, or clipping.
/// `inputs` begin with the `declared` ones. `image` is the normalisation that they were given, if that is known.
std::optional<InputMistake> likeliest_input_mistake(const std::vector<TensorInfo>& declared,
                                                    const std::vector<Tensor>& inputs, const ImageOptions& image,
                                                    const Misfit& misfit);

}  // namespace plumb
