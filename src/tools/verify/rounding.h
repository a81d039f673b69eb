#pragma once

// A model of how a correct kernel may differ from the reference: by its order of summation, its algorithm or its
// approximation of a function. It tells an ill-conditioned or discontinuous computation from a wrong one.

#include <random>
#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb {

class RoundingNoise {
 public:
  /// Trial 0 rounds everything up, trial 1 down, and the others at random.
  /// `storage_tolerance` is that of a backend which stores floats in fewer bits than their type has.
  explicit RoundingNoise(int trial, double storage_tolerance = 0)
      : trial_(trial), storage_tolerance_(storage_tolerance), engine_(trial) {}

  /// Runs the reference kernel with noise on its inputs and outputs. An operator that only moves, selects or compares
  /// values has one right answer, and gets none.
  std::vector<Tensor> evaluate(const Node& node, std::vector<Tensor> inputs);

 private:
  /// Moves each element by up to `amount` of its own magnitude, plus as much of the tensor's if `absolute`.
  Tensor perturb(const Tensor& tensor, double amount, bool absolute);

  int trial_;
  double storage_tolerance_;
  std::mt19937 engine_;
};

}  // namespace plumb
