#pragma once

#include "plumb/session.h"
#include "runtime/ops/elementwise.h"
#include "runtime/session/model_access.h"
#include "support/networks.h"

namespace plumb::test {

/// Inputs "b" and "a" float32[n,2], and "scale" float32[2], stored as {10, 100}. Gives (a - b) * scale, then a + b.
inline Model arithmetic_model() {
  Graph graph;
  const ValueId b = graph.add_input({DType::Float32, Shape{unknown_dim, 2}});
  const ValueId a = graph.add_input({DType::Float32, Shape{unknown_dim, 2}});
  const ValueId scale = graph.add_input({DType::Float32, Shape{2}});
  const ValueId difference = graph.add_node(Binary{BinaryKind::Sub}, {a, b}).front();
  graph.add_output(graph.add_node(Binary{BinaryKind::Mul}, {difference, scale}).front());
  graph.add_output(graph.add_node(Binary{BinaryKind::Add}, {a, b}).front());
  Network network = network_around(std::move(graph));
  std::vector<TensorInfo>& inputs = network.signature.inputs;
  inputs[0].name = "b";
  inputs[1].name = "a";
  inputs[2].name = "scale";
  network.signature.overridable = {inputs.back()};
  inputs.pop_back();
  network.defaults = {std::make_shared<Constant>(Tensor::from<float>({2}, {10, 100}))};
  network.fixed_initializers = {{"filter", "it is the weights of a convolution"}};
  return make_model(std::move(network));
}

inline Tensor row(float first, float second) { return Tensor::from<float>({1, 2}, {first, second}); }

/// Adds its input to a variable that starts as {10, 20}, and gives the variable as it was.
inline Model running_sum() {
  Graph graph;
  const ValueId x = graph.add_input({DType::Float32, Shape{1, 2}});
  const ValueId sum = graph.add_input({DType::Float32, Shape{1, 2}});
  graph.add_output(sum);
  graph.add_output(graph.add_node(Binary{BinaryKind::Add}, {sum, x}).front());
  Network network = network_around(std::move(graph));
  network.signature.inputs.pop_back();
  network.signature.outputs.pop_back();
  network.variables = {{"sum", std::make_shared<Constant>(row(10, 20))}};
  return make_model(std::move(network));
}

}  // namespace plumb::test
