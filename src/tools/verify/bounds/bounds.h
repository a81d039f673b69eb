#pragma once

// How far each element of a float32 computation may be from the reference's, judged by the inputs that it is computed
// from and by nothing else in its tensor. It follows the operators that it knows, and gives up at the others.

#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb {

/// A tensor on the reference kernels. The other two are float32 of the same shape, or both null if nothing is known.
struct Bounded {
  Tensor value;
  Tensor error;    ///< What rounding and rewriting may change. Infinite where nothing is known.
  Tensor rounded;  ///< 0 where no step so far has rounded, so that the source has one right answer. Otherwise 1.

  /// An input or a constant.
  static Bounded given(Tensor value);
  /// The most that each element may differ. Null if nothing is known.
  Tensor limits(bool must_be_exact) const;
};

/// Bounds the results of a node, which the reference kernel gave as `outputs`.
std::vector<Bounded> bound_node(const Op& op, std::span<const Bounded> inputs, std::vector<Tensor> outputs);

}  // namespace plumb
