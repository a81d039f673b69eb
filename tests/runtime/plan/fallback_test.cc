#include <functional>
#include <map>

#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/selection.h"
#include "runtime/plan/executor.h"
#include "support/random_graph.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

using Refuses = std::function<bool(const Op& op)>;

/// Stands for an accelerator that lacks some operators, and checks what the runtime promises of its partitions.
class Picky final : public Backend {
 public:
  Picky(Refuses refuses, int& partitions) : refuses_(std::move(refuses)), partitions_(partitions) {}

  std::string_view name() const override { return "picky"; }

  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& node) const override {
    return refuses_(node.op) ? std::optional("no " + std::string(node.op.name())) : std::nullopt;
  }

  std::unique_ptr<Program> compile(GraphPtr partition) override {
    ++partitions_;
    for (const Node& node : partition->nodes()) {
      EXPECT_FALSE(refuses_(node.op)) << to_string(node.op);
      for (const ValueId output : node.outputs) EXPECT_TRUE(partition->type(output).is_static());
    }
    const ValueIds& outputs = partition->outputs();
    for (const ValueId output : outputs) {
      EXPECT_NE(partition->producer(output), nullptr);
      EXPECT_EQ(std::count(outputs.begin(), outputs.end(), output), 1);
    }
    return reference_->compile(std::move(partition));
  }

 private:
  Refuses refuses_;
  int& partitions_;
  std::unique_ptr<Backend> reference_ = make_reference_backend();
};

class Fallbacks : public testing::Test {
 protected:
  Executor executor_for(const Graph& graph, const Refuses& refuses, bool with_cpu = true) {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(std::make_unique<Picky>(refuses, partitions_));
    if (with_cpu) backends.push_back(make_cpu_backend({.threads = 1}));
    return {std::make_shared<Graph>(graph), std::move(backends)};
  }

  int partitions_ = 0;
};

bool is_unary(const Op& op) { return op.as<Unary>() != nullptr; }

/// Sums `width` branches, each of which is a Unary between two Binaries.
Graph parallel_branches(int width) {
  Graph graph;
  Builder add(graph);
  const ValueId x = graph.add_input({DType::Float32, Shape{2}});
  ValueId sum = x;
  for (int i = 0; i < width; ++i) {
    const ValueId scaled = add.binary(BinaryKind::Mul, x, add.scalar(DType::Float32, i));
    const ValueId bent = graph.add_node(Unary{UnaryKind::Abs}, {scaled}, {{"abs" + std::to_string(i), "Abs"}})[0];
    sum = add.binary(BinaryKind::Add, sum, bent);
  }
  graph.add_output(sum);
  return graph;
}

const std::vector<Tensor> pair = {Tensor::from<float>({2}, {1, -2})};

TEST_F(Fallbacks, IndependentRefusalsShareOneRoundTripAndAreEachReported) {
  Executor executor = executor_for(parallel_branches(4), is_unary);
  std::vector<Tensor> outputs(1);
  for (int round = 0; round < 2; ++round) executor.run(pair, outputs);
  EXPECT_TRUE(tensors_match(outputs[0], Tensor::from<float>({2}, {7, 10}), 0));
  EXPECT_EQ(partitions_, 2);
  const Placement placement = executor.placement();
  EXPECT_EQ(placement.nodes_by_backend, (std::map<std::string, int64_t>{{"cpu", 4}, {"picky", 8}}));
  ASSERT_EQ(placement.fallbacks.size(), 4);
  const Fallback& last = placement.fallbacks.back();
  EXPECT_EQ(last.node, "abs3");
  EXPECT_EQ(last.op, "Abs");
  EXPECT_EQ(last.backend, "cpu");
  EXPECT_EQ(last.reason, "picky: no Unary");
}

TEST_F(Fallbacks, ANodeThatAllRefuseIsAnErrorWithTheReason) {
  Executor executor = executor_for(parallel_branches(1), is_unary, false);
  EXPECT_TRUE(fails_with([&] { executor.prepare(pair); }, "'abs0'"));
  EXPECT_TRUE(fails_with([&] { executor.prepare(pair); }, "picky: no Unary"));
}

TEST_F(Fallbacks, ADeadNodeNeedsNoBackend) {
  Graph graph = parallel_branches(0);
  graph.add_node(Unary{}, graph.inputs());
  std::vector<Tensor> outputs(1);
  executor_for(graph, is_unary, false).run(pair, outputs);
  EXPECT_TRUE(tensors_match(outputs[0], pair[0], 0));
}

TEST_F(Fallbacks, ASizeThatDependsOnTheDataNeedsTheHost) {
  Graph graph;
  graph.add_output(graph.add_node(NonZero{}, {graph.add_input(Type::of(pair[0]))})[0]);
  Executor executor = executor_for(graph, is_unary);
  std::vector<Tensor> outputs(1);
  executor.run(pair, outputs);
  ASSERT_EQ(executor.placement().fallbacks.size(), 1);
  EXPECT_EQ(executor.placement().fallbacks[0].reason, "picky: the size of its result depends on the data");
  EXPECT_TRUE(fails_with([&] { executor_for(graph, is_unary, false).run(pair, outputs); }, "depends on the data"));
}

TEST_F(Fallbacks, RandomGraphsGiveTheirResultsHoweverTheyAreCut) {
  struct Counter : Observer {
    std::map<std::string, int64_t> nodes;
    void after_step(const StepView& step) override {
      nodes[std::string(step.backend())] += std::ssize(step.info().nodes);
    }
  };
  int64_t fallbacks = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomCase test = random_case(seed, {.elements = 512, .unknown_extents = seed % 2 == 0});
    const auto refuses = [seed](const Op& op) { return Rng(seed + op.name().size() * 997 + op.name()[0])() % 3 == 0; };
    Executor executor = executor_for(*test.graph, refuses);
    std::vector<Tensor> outputs(test.expected.size());
    Counter counter;
    for (Observer* observer : {static_cast<Observer*>(nullptr), static_cast<Observer*>(&counter)}) {
      for (Tensor& output : outputs) std::fill_n(output.bytes(), output.byte_size(), std::byte{0xff});
      executor.run(test.inputs, outputs, observer);
      for (size_t i = 0; i < outputs.size(); ++i) ASSERT_TRUE(tensors_match(outputs[i], test.expected[i]));
    }
    Placement placement = executor.placement();
    EXPECT_EQ(placement.nodes_by_backend["cpu"], counter.nodes["cpu"]);
    EXPECT_EQ(placement.nodes_by_backend["picky"], counter.nodes["reference"]);
    EXPECT_EQ(placement.nodes_by_backend["cpu"], std::ssize(placement.fallbacks));
    fallbacks += std::ssize(placement.fallbacks);
  }
  EXPECT_GT(fallbacks, 100);
  EXPECT_GT(partitions_, 200);
}

}  // namespace
}  // namespace plumb::test
