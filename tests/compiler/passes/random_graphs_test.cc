#include <set>

#include "compiler/passes/sketch.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/pool.h"
#include "support/random_graph.h"

namespace plumb::test {
namespace {

constexpr uint64_t seeds = 300;

/// Runs every shape rule again, as loading an artifact does.
void expect_well_typed(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    Types stored;
    for (const ValueId output : node.outputs) stored.push_back(graph.type(output));
    EXPECT_EQ(graph.infer(node.op, node.inputs), stored) << to_string(node.op);
  }
}

void expect_channels_last(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    const bool first = to_string(node.op).find(enum_name(Layout::ChannelsFirst)) != std::string::npos;
    EXPECT_FALSE(first) << to_string(node.op);
  }
}

void expect_optimize_keeps_meaning(const RandomGraphOptions& options, uint64_t first_seed) {
  for (uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
    SCOPED_TRACE(seed);
    const RandomCase test = random_case(seed, options);
    const Graph optimized = optimize(*test.graph);
    ASSERT_TRUE(means_the_same(*test.graph, optimized, test.inputs));
    expect_well_typed(optimized);
    expect_channels_last(optimized);
    for (const ValueId output : optimized.outputs()) EXPECT_GE(optimized.type(output).rank(), 0);
  }
}

}  // namespace

TEST(RandomGraphs, OptimizedEqualsUnoptimized) { expect_optimize_keeps_meaning({}, 0); }

TEST(RandomGraphs, OptimizedEqualsUnoptimizedWithUnknownExtents) {
  expect_optimize_keeps_meaning({.unknown_extents = true}, seeds);
}

TEST(RandomGraphs, EachPassStandsAloneAndMayRunAgain) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    const RandomCase test = random_case(seed, {.elements = 1024, .unknown_extents = seed % 2 == 1});
    for (const Pass pass : {simplify, to_channels_last, pack_weights}) {
      ASSERT_TRUE(means_the_same(*test.graph, pass(*test.graph), test.inputs));
    }
    ASSERT_TRUE(means_the_same(*test.graph, optimize(optimize(*test.graph)), test.inputs));
  }
}

TEST(RandomGraphs, ASeedGivesOneCaseWithItsExpectedOutputs) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const RandomCase first = random_case(seed);
    const RandomCase second = random_case(seed);
    EXPECT_EQ(to_string(*first.graph), to_string(*second.graph));
    const std::vector<Tensor> outputs = interpret(*second.graph, second.inputs);
    for (size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(tensors_match(outputs[i], first.expected[i], 0));
  }
}

TEST(RandomGraphs, CoverTheOperatorsThatBackendsTune) {
  std::set<std::string_view> seen;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const RandomCase test = random_case(seed, {.elements = 512});
    for (const Node& node : test.graph->nodes()) seen.insert(node.op.name());
  }
  for (const char* name : {"Conv", "ConvTranspose", "Pool", "Resize", "MatMul", "Attention", "Norm", "Softmax",
                           "Recurrent", "Reduce", "Gather", "Concat", "Split", "Slice", "Pad", "Where", "Cast"}) {
    EXPECT_TRUE(seen.contains(name)) << name;
  }
}

}  // namespace plumb::test
