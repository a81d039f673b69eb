#pragma once

#include <string>

#include "compiler/passes/optimize.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/reduce.h"
#include "support/tensors.h"

namespace plumb::test {

using Pass = Graph (*)(const Graph&);

/// The operators of a graph in order, by their kind where they have one: "Conv relu add".
std::string operators(const Graph& graph);

/// Whether `after` gives the outputs of `before`, and each of its source names holds that tensor of `before`.
testing::AssertionResult means_the_same(const Graph& before, const Graph& after, const std::vector<Tensor>& inputs,
                                        double tolerance = 1e-4);

class Sketch;

/// A value of a Sketch. Arithmetic on it adds nodes.
struct Term {
  Sketch* sketch = nullptr;
  ValueId id = no_value;
};

/// A graph written as formulas, with inputs to run it on. Node i is named "ni", and its first output "ti".
class Sketch {
 public:
  /// A subgraph goes without source names, which would clash with its parent's.
  explicit Sketch(bool names_values = true) : names_values_(names_values) {}

  /// The graph does not know the extents on the `unknown` axes.
  Term input(const Shape& shape, const Ints& unknown = {}, DType dtype = DType::Float32);
  Term input(const Tensor& tensor, Type type);
  Term constant(Tensor tensor) { return {this, graph_.add_constant(std::move(tensor))}; }
  Term constant(const Shape& shape, double low = 0.5, double high = 1.5);
  Term filled(const Shape& shape, double value, DType dtype = DType::Float32);
  Term ints(const Ints& values) { return constant(Tensor::from<int64_t>({std::ssize(values)}, values)); }
  std::vector<Term> add(const Op& op, const std::vector<Term>& inputs);

  const Type& type(Term term) const { return graph_.type(term.id); }
  Graph graph(const std::vector<Term>& outputs) const;
  /// What `pass` makes of the graph with these outputs. The test fails if its meaning changes.
  Graph rewritten(const std::vector<Term>& outputs, Pass pass = simplify) const;
  std::string simplified(const std::vector<Term>& outputs) const { return operators(rewritten(outputs)); }
  std::string optimized(const std::vector<Term>& outputs) const { return operators(rewritten(outputs, optimize)); }

 private:
  bool names_values_;
  Rng rng_{1};
  Graph graph_;
  std::vector<Tensor> inputs_;
};

Term node(const Op& op, const std::vector<Term>& inputs);
Term unary(UnaryKind kind, Term x, double alpha = 0, double beta = 0);
Term binary(BinaryKind kind, Term a, Term b);
Term binary(BinaryKind kind, Term a, double b);
Term binary(BinaryKind kind, double a, Term b);

template <class A, class B>
concept HasTerm = std::is_same_v<A, Term> || std::is_same_v<B, Term>;
template <class A, HasTerm<A> B>
Term operator+(A a, B b) {
  return binary(BinaryKind::Add, a, b);
}
template <class A, HasTerm<A> B>
Term operator-(A a, B b) {
  return binary(BinaryKind::Sub, a, b);
}
template <class A, HasTerm<A> B>
Term operator*(A a, B b) {
  return binary(BinaryKind::Mul, a, b);
}
template <class A, HasTerm<A> B>
Term operator/(A a, B b) {
  return binary(BinaryKind::Div, a, b);
}

Term relu(Term x);
Term reduce(ReduceKind kind, Term x, const Ints& axes, bool keep_dims = true);
Term transpose(Term x, const Ints& permutation);
Term reshape(Term x, const Ints& shape);
Term matmul(Term a, Term b);
/// A stride of 1 and `pad` on every side.
Window window(int spatial_rank, int64_t pad);
/// A convolution with a random filter and no bias.
Term conv(Term x, const Shape& filter, int64_t pad = 0, int64_t groups = 1);

}  // namespace plumb::test
