#include "runtime/session/variables.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/plan/executor.h"

namespace plumb {

Variables::Variables(const Network& network)
    : network_(network),
      inputs_(network.graph->inputs().size()),
      outputs_(network.graph->outputs().size()),
      first_input_(inputs_.size() - network.variables.size()),
      first_output_(outputs_.size() - network.variables.size()) {
  reset();
}

void Variables::reset() {
  for (size_t i = 0; i < network_.variables.size(); ++i) {
    const Tensor initial = network_.variables[i].initial->tensor();
    inputs_[first_input_ + i] = initial.clone();
    outputs_[first_output_ + i] = Tensor::uninitialized(initial.dtype(), initial.shape());
  }
}

void Variables::copy_values(const Variables& other) {
  for (size_t i = first_input_; i < inputs_.size(); ++i) inputs_[i] = other.inputs_[i].clone();
}

void Variables::bind(std::span<const Tensor> inputs) { std::copy(inputs.begin(), inputs.end(), inputs_.begin()); }

void Variables::release() {
  // Copying, unlike moving, keeps the room that each tensor has for a shape.
  const Tensor none;
  std::fill_n(inputs_.begin(), first_input_, none);
  std::fill_n(outputs_.begin(), first_output_, none);
}

void Variables::prepare(Executor& executor, std::span<const Tensor> inputs) {
  if (network_.variables.empty()) return executor.prepare(inputs);
  bind(inputs);
  executor.prepare(inputs_);
  release();
}

void Variables::run(Executor& executor, std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer* observer) {
  if (network_.variables.empty()) return executor.run(inputs, outputs, observer);
  if (outputs.size() != first_output_) {
    fail(ErrorCode::InvalidArgument, "the model gives {} outputs, but there is room for {}", first_output_,
         outputs.size());
  }
  bind(inputs);
  std::copy(outputs.begin(), outputs.end(), outputs_.begin());
  executor.run(inputs_, outputs_, observer);
  std::copy_n(outputs_.begin(), first_output_, outputs.begin());
  for (size_t i = 0; i < network_.variables.size(); ++i) {
    std::swap(inputs_[first_input_ + i], outputs_[first_output_ + i]);
  }
  release();
}

}  // namespace plumb
