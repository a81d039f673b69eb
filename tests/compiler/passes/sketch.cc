#include "compiler/passes/sketch.h"

#include <map>

#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb::test {
namespace {

struct Trace {
  std::vector<Tensor> outputs;
  /// Each source name's tensor, in the source's layout.
  std::multimap<std::string, Tensor> named;
};

Trace run(const Graph& graph, const std::vector<Tensor>& inputs) {
  Trace trace;
  const auto record = [&](const ValueIds& ids, std::span<const Tensor> tensors) {
    for (size_t i = 0; i < ids.size(); ++i) {
      for (const SourceTensor& source : graph.value(ids[i]).sources) {
        const Op restore = Transpose{source.permutation};
        trace.named.emplace(source.name,
                            source.permutation.empty() ? tensors[i] : restore.evaluate(tensors.subspan(i, 1))[0]);
      }
    }
  };
  record(graph.inputs(), inputs);
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (graph.constant(id) != nullptr) record({id}, std::vector{graph.constant(id)->tensor()});
  }
  trace.outputs = interpret(graph, inputs,
                            [&](const Node& node, std::span<const Tensor> results) { record(node.outputs, results); });
  return trace;
}

/// An inner tensor may be what is left of a cancellation, so a small one is judged against a magnitude of 1.
testing::AssertionResult inner_tensors_match(const Tensor& got, const Tensor& want, double tolerance) {
  if (tensors_match(got, want, tolerance)) return testing::AssertionSuccess();
  if (got.shape() != want.shape() || !is_float(want.dtype())) return tensors_match(got, want, tolerance);
  const auto with_one = [](const Tensor& tensor) {
    std::vector<double> values = to_doubles(tensor);
    values.push_back(1);
    return Tensor::from<double>({std::ssize(values)}, values);
  };
  return tensors_match(with_one(got), with_one(want), tolerance);
}

}  // namespace

std::string operators(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes()) {
    const auto* unary = node.op.as<Unary>();
    const auto* binary = node.op.as<Binary>();
    text += text.empty() ? "" : " ";
    text += unary != nullptr ? enum_name(unary->kind) : binary != nullptr ? enum_name(binary->kind) : node.op.name();
  }
  return text;
}

testing::AssertionResult means_the_same(const Graph& before, const Graph& after, const std::vector<Tensor>& inputs,
                                        double tolerance) {
  const Trace want = run(before, inputs);
  const Trace got = run(after, inputs);
  const auto failure = [&](const std::string& what, const testing::AssertionResult& why) {
    return testing::AssertionFailure() << format("{}: {}\nbefore:\n{}after:\n{}", what, why.message(), before, after);
  };
  if (got.outputs.size() != want.outputs.size()) return failure("the outputs", testing::AssertionFailure());
  for (const auto& [name, tensor] : got.named) {
    const auto source = want.named.find(name);
    if (source == want.named.end()) return failure(name, testing::AssertionFailure() << "is no source name");
    if (const auto match = inner_tensors_match(tensor, source->second, tolerance); !match) return failure(name, match);
  }
  for (size_t i = 0; i < want.outputs.size(); ++i) {
    const auto match = tensors_match(got.outputs[i], want.outputs[i], tolerance);
    if (!match) return failure(format("output {}", i), match);
  }
  return testing::AssertionSuccess();
}

Term Sketch::input(const Shape& shape, const Ints& unknown, DType dtype) {
  Shape declared = shape;
  for (const int64_t axis : unknown) declared[axis] = unknown_dim;
  return input(random_tensor(rng_, shape, dtype, -4, 4), {dtype, declared});
}

Term Sketch::input(const Tensor& tensor, Type type) {
  inputs_.push_back(tensor);
  return {this, graph_.add_input(std::move(type))};
}

Term Sketch::constant(const Shape& shape, double low, double high) {
  return constant(random_tensor(rng_, shape, DType::Float32, low, high));
}

Term Sketch::filled(const Shape& shape, double value, DType dtype) {
  return constant(convert(Tensor::from<double>(shape, std::vector<double>(element_count(shape), value)), dtype));
}

std::vector<Term> Sketch::add(const Op& op, const std::vector<Term>& inputs) {
  ValueIds ids;
  for (const Term& input : inputs) ids.push_back(input.id);
  const NodeId number = graph_.node_count();
  std::vector<Term> outputs;
  for (const ValueId id : graph_.add_node(op, ids, {{format("n{}", number), std::string(op.name())}})) {
    outputs.push_back({this, id});
  }
  if (names_values_) graph_.add_source(outputs[0].id, {format("t{}", number), {}});
  return outputs;
}

Graph Sketch::graph(const std::vector<Term>& outputs) const {
  Graph result = graph_;
  for (const Term& output : outputs) result.add_output(output.id);
  return result;
}

Graph Sketch::rewritten(const std::vector<Term>& outputs, Pass pass) const {
  const Graph before = graph(outputs);
  Graph after = pass(before);
  const bool half = type(outputs[0]).dtype == DType::Float16;
  EXPECT_TRUE(means_the_same(before, after, inputs_, half ? 2e-3 : 1e-5));
  return after;
}

Term node(const Op& op, const std::vector<Term>& inputs) { return inputs[0].sketch->add(op, inputs)[0]; }
Term unary(UnaryKind kind, Term x, double alpha, double beta) { return node(Unary{kind, alpha, beta}, {x}); }
Term binary(BinaryKind kind, Term a, Term b) { return node(Binary{kind}, {a, b}); }

Term binary(BinaryKind kind, Term a, double b) {
  return binary(kind, a, a.sketch->filled({}, b, a.sketch->type(a).dtype));
}

Term binary(BinaryKind kind, double a, Term b) {
  return binary(kind, b.sketch->filled({}, a, b.sketch->type(b).dtype), b);
}

Term relu(Term x) { return unary(UnaryKind::Relu, x); }

Term reduce(ReduceKind kind, Term x, const Ints& axes, bool keep_dims) {
  return node(Reduce{kind, keep_dims}, {x, x.sketch->ints(axes)});
}

Term transpose(Term x, const Ints& permutation) { return node(Transpose{permutation}, {x}); }
Term reshape(Term x, const Ints& shape) { return node(Reshape{}, {x, x.sketch->ints(shape)}); }
Term matmul(Term a, Term b) { return node(MatMul{}, {a, b}); }

Window window(int spatial_rank, int64_t pad) {
  Window result = Window::dense(spatial_rank);
  result.pads_begin = result.pads_end = Ints(spatial_rank, pad);
  return result;
}

Term conv(Term x, const Shape& filter, int64_t pad, int64_t groups) {
  const Conv op{window(static_cast<int>(filter.size()) - 2, pad), groups};
  return node(op, {x, x.sketch->constant(filter, -0.5, 0.5)});
}

}  // namespace plumb::test
