#pragma once

#include <initializer_list>

#include "runtime/ops/elementwise.h"
#include "support/random_graph.h"
#include "support/tensors.h"

namespace plumb::test {

/// Builds a graph and runs each node as it is added, so that blocks can see real shapes and magnitudes.
///
/// The order in which a call's arguments are evaluated is up to the compiler. So that cases do not depend on it, no
/// call may have two arguments that draw a number or add a value, except within braces.
class Maker {
 public:
  Maker(uint64_t seed, const RandomGraphOptions& options) : rng_(seed), options_(options) {}

  int64_t between(int64_t low, int64_t high) { return random_int(rng_, low, high); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// A count of channels up to `most` that fits vector widths badly more often than not.
  int64_t awkward(int64_t most);
  /// A divisor of `count`.
  int64_t divisor(int64_t count);
  Ints permutation(int rank);

  int64_t elements() const { return options_.elements; }
  /// The most multiplications that one layer should take.
  int64_t work() const { return 128 * options_.elements; }

  Shape shape(ValueId value) const { return tensors_[value].shape(); }
  int64_t dim(ValueId value, int64_t axis) const { return tensors_[value].dim(axis); }
  int rank(ValueId value) const { return tensors_[value].rank(); }
  int64_t size(ValueId value) const { return tensors_[value].size(); }

  ValueId input(Shape shape, DType dtype = DType::Float32, double low = -1, double high = 1);
  ValueId constant(Tensor tensor);
  ValueId constant(Shape shape, double low, double high, DType dtype = DType::Float32);
  /// Keeps the variance of a sum over `fan_in` terms.
  ValueId weights(Shape shape, int64_t fan_in);
  ValueId scalar(double value) { return constant(Tensor::scalar(static_cast<float>(value))); }
  ValueId ints(const Ints& values) { return constant(Tensor::from<int64_t>({std::ssize(values)}, values)); }

  ValueIds add_node(const Op& op, const ValueIds& inputs);
  ValueId add(const Op& op, const ValueIds& inputs) { return add_node(op, inputs).front(); }
  ValueId unary(UnaryKind kind, ValueId x, double alpha = 0, double beta = 0);
  /// Swaps the operands of an Add or a Mul half of the time.
  ValueId binary(BinaryKind kind, ValueId a, ValueId b);
  ValueId with_scalar(BinaryKind kind, ValueId x, double value) { return binary(kind, x, scalar(value)); }
  ValueId reshape(ValueId x, const Shape& shape);
  ValueId transpose(ValueId x, const Ints& permutation);

  /// Returns `x`, and now and then makes it an output too.
  ValueId share(ValueId x);
  /// Brings the largest magnitude of `x` back near 1, if it has drifted.
  ValueId conditioned(ValueId x);
  void add_output(ValueId value) { graph_.add_output(value); }
  RandomCase finish();

 private:
  double largest(ValueId value) const;

  Rng rng_;
  RandomGraphOptions options_;
  Graph graph_;
  std::vector<Tensor> tensors_;
};

/// A block maps a float32 value to another of the same family.
using Block = ValueId (*)(Maker& make, ValueId x);

// Blocks that keep the shape of any tensor.
ValueId activation(Maker& make, ValueId x);
ValueId broadcast_arithmetic(Maker& make, ValueId x);
ValueId softmax(Maker& make, ValueId x);

// Blocks that keep the rank of any tensor.
ValueId slice(Maker& make, ValueId x);
ValueId pad(Maker& make, ValueId x);
ValueId split_and_join(Maker& make, ValueId x);

/// Ends a chain with a reduction over some axes.
ValueId reduction(Maker& make, ValueId x);
/// x @ weights, perhaps with a bias.
ValueId dense(Maker& make, ValueId x, int64_t outputs);
/// Adds outputs that are rounded or compared. `x` must be exact, or they would differ between backends.
void add_discrete_outputs(Maker& make, ValueId x);

/// How the graphs of a family begin, go on and end.
struct Family {
  ValueId (*start)(Maker& make);
  Block block;
  Block end;
};
Family image_family();
Family sequence_family();
Family tensor_family();

}  // namespace plumb::test
