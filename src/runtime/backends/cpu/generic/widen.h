#pragma once

#include <map>
#include <memory>

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/graph/graph.h"

namespace plumb::cpu {

/// A bound graph whose float16 and bfloat16 arithmetic is done in float32, with the interface of the original.
///
/// Results pass from one arithmetic node to the next unrounded. They are rounded for an output, and for any node that
/// compares, counts or casts them, since there half a step may change the answer.
struct WideGraph {
  GraphPtr graph;
  GraphPtr original;
  std::vector<NodeId> original_nodes;  ///< By node; `no_node` for an added Cast.
  ValueIds original_values;            ///< By value.
};

/// Widens the graphs of one backend.
class Widener {
 public:
  explicit Widener(const Kernels& kernels) : kernels_(kernels) {}

  /// Nothing if the graph has no 16-bit floats.
  std::optional<WideGraph> widen(const GraphPtr& graph);

 private:
  class Pass;
  ConstantPtr wide_constant(const Constant& constant, Packing packing);

  const Kernels& kernels_;
  /// Plans share these, and with them the forms that steps derive. A plan that holds one holds its key too.
  std::map<std::pair<const Constant*, Packing>, std::weak_ptr<const Constant>> constants_;
};

}  // namespace plumb::cpu
