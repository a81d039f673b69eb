#pragma once

#include <span>
#include <vector>

#include "plumb/model.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Whether the rank and the fixed extents agree. Symbols need not: exporters give one symbol to different sizes.
bool shape_fits(const TensorInfo& declared, const Shape& shape);

/// Throws unless positional inputs fit the signature and meet its conditions. It allocates nothing when they do.
void check_inputs(const Signature& signature, std::span<const Tensor> inputs);

/// Checked, and in positional order, with a null tensor for each stored value that is not overridden.
std::vector<Tensor> positional_inputs(const Network& network, const NamedTensors& inputs);

/// Checks positional inputs and appends the defaults that they leave out: the inputs of `network.graph`.
std::vector<Tensor> graph_inputs(const Network& network, std::span<const Tensor> inputs);

/// Completes checked inputs with a network's stored values, without allocating once it has seen their ranks.
class InputBinder {
 public:
  explicit InputBinder(const Network& network);

  /// The graph's inputs, which last until `release`.
  std::span<const Tensor> bind(std::span<const Tensor> inputs);
  /// Lets go of the caller's tensors.
  void release();

 private:
  std::vector<Tensor> defaults_;  ///< By position, null for a true input. Empty if nothing is overridable.
  std::vector<Tensor> bound_;
};

}  // namespace plumb
