#include <algorithm>
#include <cmath>
#include <map>

#include "cpu_harness.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reduce.h"
#include "runtime/plan/executor.h"

namespace plumb::test {
namespace {

constexpr DType half = DType::Float16;

Tensor halves(const std::vector<double>& values) { return convert(Tensor::from({std::ssize(values)}, values), half); }

/// Embeds tokens, and runs them through a convolution, a dense layer, a norm and a softmax.
Graph small_network(DType dtype) {
  Rng rng(3);
  Graph graph;
  Builder add(graph);
  const auto weights = [&](const Shape& shape) { return add.constant(random_tensor(rng, shape, dtype, -0.3, 0.3)); };
  const ValueId tokens = graph.add_input({DType::Int64, Shape{1, unknown_dim}});
  const ValueId embedded = add.add(Gather{}, {weights({50, 20}), tokens});
  const ValueId convolved =
      add.add(Conv{Window::dense(1), 1, Layout::ChannelsLast}, {embedded, weights({19, 20, 3}), weights({19})});
  const ValueId hidden = add.unary(UnaryKind::Relu, convolved);
  const ValueId dense = add.add(MatMul{}, {hidden, weights({19, 19}), weights({19})});
  const ValueId normed = add.add(Norm{{-1}}, {add.binary(BinaryKind::Add, dense, hidden), weights({19})});
  graph.add_output(add.add(Softmax{}, {add.transpose(add.concat({normed, hidden}, 2), {0, 2, 1})}));
  graph.add_output(hidden);
  return graph;
}

std::vector<Tensor> tokens(int64_t count) {
  Rng rng(count);
  return {random_tensor(rng, {1, count}, DType::Int64, 0, 49)};
}

std::vector<Tensor> run_on_cpu(const Graph& graph, const std::vector<Tensor>& inputs, Observer* observer = nullptr) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(make_cpu_backend({}));
  std::vector<Tensor> outputs(graph.outputs().size());
  Executor(std::make_shared<Graph>(graph), std::move(backends)).run(inputs, outputs, observer);
  return outputs;
}

TEST(Halves, RunOnTheFloat32StepsWithoutAllocating) {
  for (const DType dtype : {half, DType::BFloat16}) {
    const Graph graph = small_network(dtype);
    for (const cpu::Kernels* kernels : runnable_kernels()) {
      EXPECT_TRUE(
          cpu_matches(graph, tokens(33), interpret(graph, tokens(33)), *kernels, 2, dtype == half ? 2e-3 : 2e-2));
    }
    EXPECT_EQ(kernels_used(graph, tokens(33)),
              (std::vector<std::string>{"gather", "conv", "matmul", "norm", "copy", "softmax"}));
    EXPECT_EQ(warm_allocations(graph, tokens(33), 2), 0);
  }
}

TEST(Halves, WeightsServeEveryPlanOfASession) {
  const Graph graph = small_network(half);
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(make_cpu_backend({}));
  Executor executor(std::make_shared<Graph>(graph), std::move(backends));
  std::vector<Tensor> outputs(2);
  for (int64_t count = 3; count < 60; ++count) {
    executor.run(tokens(count), outputs);
    ASSERT_TRUE(tensors_match(outputs[0], interpret(graph, tokens(count))[0], 2e-3));
  }
}

TEST(Halves, SumsMayPassTheLargestHalf) {
  Graph graph;
  const ValueId x = graph.add_input({half, Shape{4}});
  graph.add_output(graph.add_node(Reduce{ReduceKind::Mean}, {x})[0]);
  graph.add_output(graph.add_node(Reduce{ReduceKind::Sum}, {x})[0]);
  const std::vector<Tensor> outputs = run_on_cpu(graph, {halves({60000, 60000, 40000, 40000})});
  EXPECT_TRUE(tensors_match(outputs[0], halves({50000}), 0));
  EXPECT_TRUE(tensors_match(outputs[1], halves({HUGE_VAL}), 0));
}

TEST(Halves, AreRoundedBeforeTheyAreComparedCountedOrCast) {
  Graph graph;
  Builder add(graph);
  // 2048 - 0.25 and 2048 + 0.5 are both 2048 in float16.
  const ValueId large = add.scalar(half, 2048);
  const ValueId sum = add.binary(BinaryKind::Add, graph.add_input({half, Shape{2}}), large);
  const ValueId moved = add.reshape(sum, {1, 2});
  graph.add_output(add.binary(BinaryKind::Equal, moved, large));
  graph.add_output(add.unary(UnaryKind::Floor, sum));
  graph.add_output(add.cast(sum, DType::Float32));
  graph.add_output(add.add(ArgReduce{}, {sum}));
  const std::vector<Tensor> inputs = {halves({-0.25, 0.5})};
  EXPECT_TRUE(cpu_matches(graph, inputs, interpret(graph, inputs), *runnable_kernels().front(), 1, 0));
}

TEST(Halves, ObserversSeeTheGraphsOwnNodesAndTypes) {
  struct Replayer : Observer {
    std::map<ValueId, Tensor> values;
    std::vector<NodeId> nodes;

    void before_step(const StepView& step) override {
      values.clear();
      for (const ValueId input : step.info().inputs) values[input] = step.read(input);
    }
    void after_step(const StepView& step) override {
      for (const NodeId id : step.info().nodes) {
        const Node& node = step.graph().node(id);
        std::vector<Tensor> inputs;
        for (const ValueId input : node.inputs) {
          const Constant* constant = step.graph().constant(input);
          inputs.push_back(constant != nullptr ? constant->tensor() : values.at(input));
        }
        values[node.outputs[0]] = evaluate_node(node, inputs)[0];
        nodes.push_back(id);
      }
      for (const ValueId output : step.info().outputs) {
        EXPECT_EQ(step.read(output).dtype(), half);
        EXPECT_TRUE(tensors_match(step.read(output), values.at(output), 2e-3));
      }
    }
  } replayer;
  const Graph graph = small_network(half);
  run_on_cpu(graph, tokens(9), &replayer);
  std::sort(replayer.nodes.begin(), replayer.nodes.end());
  EXPECT_EQ(Ints(replayer.nodes.begin(), replayer.nodes.end()), identity_permutation(graph.node_count()));
}

}  // namespace
}  // namespace plumb::test
