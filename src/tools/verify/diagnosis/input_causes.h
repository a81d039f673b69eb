#pragma once

#include <cmath>

#include "tools/verify/diagnosis/mistake.h"

namespace plumb {

/// Mistakes in feeding a model, and the inputs that they lead to.
struct Feed {
  std::vector<Mistake> mistakes;
  std::vector<Tensor> inputs;
  double misfit = HUGE_VAL;
};

/// How far the model's results for these inputs are from the data. 0 is a perfect fit.
using Misfit = std::function<double(const std::vector<Tensor>& inputs)>;

/// The one or two usual mistakes that fit best, if any fits better than none. `inputs` begin with the `declared`
/// ones. A second mistake must recover `second_gain_db`.
Feed likeliest_feed(const std::vector<TensorInfo>& declared, const std::vector<Tensor>& inputs, const Feeding& feeding,
                    const Misfit& misfit, double second_gain_db);

}  // namespace plumb
