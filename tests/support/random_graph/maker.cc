#include "support/random_graph/maker.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "runtime/graph/copy.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb::test {
namespace {

Graph with_input_types(const Graph& graph, const Types& types) {
  Graph result;
  ValueMap map(graph, result);
  for (size_t i = 0; i < types.size(); ++i) map.set(graph.inputs()[i], result.add_input(types[i]));
  for (const Node& node : graph.nodes()) {
    map.set(node.outputs, result.add_node(node.op, map.get(node.inputs), node.origin));
  }
  map.copy_outputs();
  return result;
}

}  // namespace

int64_t Maker::awkward(int64_t most) {
  Ints counts{1, 3, 4, 7, 8, 12, 16, 17, 24, 32, 33, 48, 58, 64, 65, 96, 100, 130, 192, 257};
  std::erase_if(counts, [&](int64_t count) { return count > std::max<int64_t>(most, 1); });
  return counts[between(0, std::ssize(counts) - 1)];
}

int64_t Maker::divisor(int64_t count) {
  Ints divisors;
  for (int64_t candidate = 1; candidate <= count; ++candidate) {
    if (count % candidate == 0) divisors.push_back(candidate);
  }
  return divisors[between(0, std::ssize(divisors) - 1)];
}

Ints Maker::permutation(int rank) {
  Ints order = identity_permutation(rank);
  for (int axis = 1; axis < rank; ++axis) std::swap(order[axis], order[between(0, axis)]);
  return order;
}

ValueId Maker::input(Shape shape, DType dtype, double low, double high) {
  tensors_.push_back(random_tensor(rng_, std::move(shape), dtype, low, high));
  return graph_.add_input(Type::of(tensors_.back()));
}

ValueId Maker::constant(Tensor tensor) {
  tensors_.push_back(tensor);
  return graph_.add_constant(std::move(tensor));
}

ValueId Maker::constant(Shape shape, double low, double high, DType dtype) {
  return constant(random_tensor(rng_, std::move(shape), dtype, low, high));
}

ValueId Maker::weights(Shape shape, int64_t fan_in) {
  const double bound = std::sqrt(3.0 / static_cast<double>(fan_in));
  return constant(std::move(shape), -bound, bound);
}

ValueIds Maker::add_node(const Op& op, const ValueIds& inputs) {
  ValueIds outputs = graph_.add_node(op, inputs, {{format("n{}", graph_.node_count()), std::string(op.name())}});
  std::vector<Tensor> tensors;
  for (const ValueId input : inputs) tensors.push_back(input == no_value ? Tensor() : tensors_[input]);
  for (Tensor& result : evaluate_node(graph_.nodes().back(), tensors)) tensors_.push_back(std::move(result));
  for (const ValueId output : outputs) graph_.add_source(output, {format("t{}", output), {}});
  return outputs;
}

ValueId Maker::unary(UnaryKind kind, ValueId x, double alpha, double beta) {
  return add(Unary{kind, alpha, beta}, {x});
}

ValueId Maker::binary(BinaryKind kind, ValueId a, ValueId b) {
  if ((kind == BinaryKind::Add || kind == BinaryKind::Mul) && one_in(2)) std::swap(a, b);
  return add(Binary{kind}, {a, b});
}

ValueId Maker::reshape(ValueId x, const Shape& shape) {
  Ints target = shape;
  if (!target.empty() && one_in(2)) target[0] = rank(x) > 0 && dim(x, 0) == shape[0] && one_in(2) ? 0 : -1;
  return add(Reshape{}, {x, ints(target)});
}

ValueId Maker::transpose(ValueId x, const Ints& permutation) { return add(Transpose{permutation}, {x}); }

double Maker::largest(ValueId value) const {
  double result = 0;
  for (const double element : to_doubles(tensors_[value])) result = std::max(result, std::abs(element));
  return result;
}

ValueId Maker::share(ValueId x) {
  // Errors follow the size of a node's inputs, so a result that happens to be small is no fair output.
  if (one_in(12) && largest(x) >= 0.25) add_output(x);
  return x;
}

ValueId Maker::conditioned(ValueId x) {
  const double magnitude = largest(x);
  if (magnitude > 4) return with_scalar(BinaryKind::Div, x, std::floor(magnitude / 2));
  return magnitude < 0.25 ? with_scalar(BinaryKind::Add, x, 0.5) : x;
}

RandomCase Maker::finish() {
  RandomCase result;
  Types types;
  for (const ValueId input : graph_.inputs()) {
    result.inputs.push_back(tensors_[input]);
    Shape extents = shape(input);
    for (size_t axis = 0; axis < extents.size() && options_.unknown_extents; ++axis) {
      if (axis == 0 ? !one_in(4) : one_in(3)) extents[axis] = unknown_dim;
    }
    types.push_back({tensors_[input].dtype(), extents});
  }
  for (const ValueId output : graph_.outputs()) result.expected.push_back(tensors_[output]);
  result.graph = std::make_shared<Graph>(with_input_types(graph_, types));
  return result;
}

}  // namespace plumb::test
