#include "runtime/ops/control_flow.h"

#include "runtime/ops/elementwise.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/op_testing.h"
#include "runtime/ops/reduce.h"

namespace plumb::test {
namespace {

Tensor number(int64_t value) { return Tensor::scalar(value); }

TEST(If, RunsOneBranchAndMergesTheirTypes) {
  const Type x{DType::Float32, Shape{1, 2}};
  const If op{single_node_graph(Unary{UnaryKind::Neg}, x), single_node_graph(Reduce{}, x)};
  EXPECT_TRUE(gives(op, {bools({1}), floats({1, 2}, {1, 2})}, floats({1, 2}, {-1, -2})));
  EXPECT_TRUE(gives(op, {bools({0}), floats({1, 2}, {1, 2})}, floats({1, 1}, {3})));
  EXPECT_EQ(to_string(infer(op, {bools({1}), x}).front()), "float32[1,?]");
  EXPECT_TRUE(refuses(op, {bools({1}), counting({3})}, "input 0 of the subgraph is float32[1,2]"));
  EXPECT_TRUE(
      refuses(If{op.then_branch, single_node_graph(ArgReduce{}, x)}, {bools({1}), counting({1, 2})}, "in one branch"));
}

TEST(Loop, StopsAtTheTripCountOrTheCondition) {
  const Op loop = Loop{summing_body(), 1};
  const auto totals = [&](const Tensor& trips, const Tensor& condition) {
    return loop.evaluate(Tensors{trips, condition, number(0), number(3)}).back();
  };
  EXPECT_TRUE(tensors_match(totals({}, bools({1})), ints({0, 1, 3})));
  EXPECT_TRUE(tensors_match(totals(number(2), bools({1})), ints({0, 1})));
  EXPECT_TRUE(tensors_match(totals(number(5), {}), ints({0, 1, 3, 6, 10})));
  EXPECT_TRUE(tensors_match(totals(number(5), bools({0})), ints({})));
  EXPECT_TRUE(gives(loop, {number(0), {}, number(7), number(3)}, number(7)));
  EXPECT_TRUE(gives(loop, {number(3), {}, number(7), number(3)}, number(10)));
}

TEST(Loop, KnowsOnlyTheExtentsThatTheBodyProves) {
  const Types types = infer(Loop{summing_body(), 1}, {number(5), {}, number(0), number(3)});
  EXPECT_EQ(to_string(types[0]), "int64[]");
  EXPECT_EQ(to_string(types[1]), "int64[?]");
}

TEST(Loop, RefusesWhatCannotRun) {
  EXPECT_TRUE(refuses(Loop{summing_body(), 1}, {{}, {}, number(0), number(3)}, "would never end"));
  EXPECT_TRUE(refuses(Loop{summing_body(), 1}, {number(1), {}, number(0)}, "takes 4 inputs, but gets 3"));
  EXPECT_TRUE(refuses(Loop{summing_body(), 3}, {number(1), {}, number(0), number(3)}, "cannot carry 3"));
}

TEST(Range, CountsExactly) {
  EXPECT_TRUE(gives(Range{}, {number(10), number(4), number(-3)}, ints({10, 7})));
  EXPECT_TRUE(gives(Range{}, {number(1), number(0), number(1)}, ints({})));
  EXPECT_TRUE(
      gives(Range{}, {number(INT64_MIN), number(INT64_MAX), number(INT64_MAX)}, ints({INT64_MIN, -1, INT64_MAX - 1})));
  EXPECT_TRUE(gives(Range{}, {floats({1}), floats({2.1}), floats({0.5})}, floats({1, 1.5, 2})));
  EXPECT_TRUE(refuses(Range{}, {number(0), number(1), number(0)}, "step of 0"));
  EXPECT_TRUE(refuses(Range{}, {floats({0}), floats({nan}), floats({1})}, "too long"));
}

TEST(Random, DependsOnlyOnItsSeed) {
  const Tensors shape = {ints({4, 4})};
  EXPECT_TRUE(gives(Random{.seed = 1}, shape, run(Random{.seed = 1}, shape), 0));
  EXPECT_FALSE(gives(Random{.seed = 2}, shape, run(Random{.seed = 1}, shape), 0.1));
}

TEST(Random, HasTheStatedDistribution) {
  const Tensors shape = {ints({40000})};
  const Tensor normal = run(Random{.distribution = Distribution::Normal, .offset = 3, .scale = 2}, shape);
  EXPECT_TRUE(gives(Reduce{ReduceKind::Mean}, {normal}, floats({3}), 0.02));
  EXPECT_TRUE(gives(Reduce{ReduceKind::SumSquare}, {normal}, floats({13 * 40000}), 0.02));
  const Tensor uniform = run(Random{.dtype = DType::BFloat16}, shape);
  EXPECT_TRUE(gives(Reduce{ReduceKind::Mean}, {uniform}, floats({1}, {0.5}, DType::BFloat16), 0.02));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Max}, {uniform}, floats({1}, {255.0 / 256}, DType::BFloat16), 0));
}

}  // namespace
}  // namespace plumb::test
