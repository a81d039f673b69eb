#pragma once

#include <span>
#include <vector>

#include "runtime/graph/network.h"

namespace plumb {

class Executor;
class Observer;

/// The values that a session's model keeps from one run to the next.
class Variables {
 public:
  explicit Variables(const Network& network);

  void reset();
  /// Goes on from the values of another session of the same model.
  void copy_values(const Variables& other);
  /// As the executor's, for `inputs` and `outputs` that leave the variables out. A run that fails changes none.
  void prepare(Executor& executor, std::span<const Tensor> inputs);
  void run(Executor& executor, std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer* observer);

 private:
  void bind(std::span<const Tensor> inputs);
  void release();

  const Network& network_;
  // The graph's inputs and outputs. A run reads the variables at the end of one and writes those of the other.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  size_t first_input_;
  size_t first_output_;
};

}  // namespace plumb
