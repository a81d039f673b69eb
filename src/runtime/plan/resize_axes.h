#pragma once

#include "runtime/graph/graph.h"
#include "runtime/ops/resize.h"

namespace plumb {

/// Of a Resize in a bound graph, whose region, scales and sizes are constants.
inline std::vector<ResizeAxis> resize_axes(const Graph& graph, const Node& node) {
  const auto operand = [&](size_t i) {
    return node.input(i) == no_value ? Tensor() : graph.constant(node.inputs[i])->tensor();
  };
  return node.op.as<Resize>()->resolve(*graph.type(node.inputs[0]).shape, operand(1), operand(2), operand(3));
}

}  // namespace plumb
