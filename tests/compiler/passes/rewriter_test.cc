#include "compiler/passes/sketch.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reshape.h"

namespace plumb::test {
namespace {

std::string origin_of(const Node& node) {
  std::string names;
  for (const SourceNode& source : node.origin) names += (names.empty() ? "" : " ") + source.name;
  return names;
}

/// (x [1,2,4,4]) -> a convolution with a scale after it, or the same and a Relu.
GraphPtr scaled_conv_branch(bool with_relu) {
  Sketch s(false);
  const Term y = conv(s.input({1, 2, 4, 4}), {2, 2, 1, 1}) * 2.0;
  return std::make_shared<Graph>(s.graph({with_relu ? relu(y) : y}));
}

}  // namespace

TEST(Rewriter, FoldsConstantsAndDropsDeadCode) {
  Sketch s;
  const Term x = s.input({2, 3});
  unary(UnaryKind::Exp, x);
  EXPECT_EQ(s.simplified({x * unary(UnaryKind::Sqrt, s.constant({3}) + 1.0)}), "mul");
}

TEST(Rewriter, NeverMaterialisesALargeBroadcast) {
  Sketch s;
  EXPECT_EQ(s.simplified({node(Expand{}, {s.constant({1}), s.ints({300, 300})})}), "Expand");
  EXPECT_EQ(s.simplified({s.constant({300, 1}) * s.constant({300})}), "mul");
}

TEST(Rewriter, DequantizesLargeWeightsButNotLargeTables) {
  Sketch s;
  const Term table = node(Dequantize{}, {s.filled({200, 100}, 3, DType::Int8), s.filled({}, 0.5)});
  EXPECT_EQ(s.simplified({node(Gather{}, {table, s.input({5}, {}, DType::Int64)})}), "Gather Dequantize");
  EXPECT_EQ(s.simplified({matmul(s.input({1, 100}), transpose(table, {1, 0}))}), "MatMul");
}

TEST(Rewriter, SharesEqualNodesOnly) {
  Sketch s;
  const Term x = s.input({2, 6}, {0});
  const auto chain = [&] { return transpose(reshape(x, {-1, 2, 3}), {0, 2, 1}); };
  EXPECT_EQ(s.simplified({chain(), chain()}), "Reshape Transpose");
  EXPECT_EQ(s.simplified({unary(UnaryKind::LeakyRelu, x, 0.1), unary(UnaryKind::LeakyRelu, x, 0.1 + 1e-12)}),
            "leaky_relu leaky_relu");
}

TEST(Rewriter, KeepsUnusedInputsAndRepeatedOutputs) {
  Sketch s;
  const Term x = s.input({2});
  s.input({3});
  const Graph result = s.rewritten({x * 1.0, x, s.constant({2}) + 1.0, x}, optimize);
  EXPECT_EQ(result.inputs().size(), 2);
  EXPECT_EQ(result.node_count(), 0);
}

TEST(Rewriter, AFusedNodeCoversItsSourceNodesWithTheLayerFirst) {
  Sketch s;
  const Term padded = node(Pad{}, {s.input({1, 2, 4, 4}), s.ints({0, 0, 1, 1, 0, 0, 1, 1})});
  const Term scaled = conv(padded, {3, 2, 3, 3}) * s.constant({3, 1, 1});
  const Graph result = s.rewritten({relu(scaled + s.constant({3, 1, 1}))});
  ASSERT_EQ(operators(result), "Conv relu");
  EXPECT_EQ(origin_of(result.node(0)), "n1 n0 n2 n3");
  EXPECT_EQ(origin_of(result.node(1)), "n4");
  EXPECT_EQ(result.value(result.node(0).outputs[0]).sources, (std::vector<SourceTensor>{{"t3", {}}}));
}

TEST(Rewriter, AValueKeepsTheNamesOfItsAliases) {
  Sketch s;
  const Graph result = s.rewritten({relu(s.input({2})) * 1.0});
  EXPECT_EQ(result.value(result.outputs()[0]).sources, (std::vector<SourceTensor>{{"t0", {}}, {"t1", {}}}));
}

TEST(Rewriter, InlinesADecidedBranch) {
  const If choice{scaled_conv_branch(true), scaled_conv_branch(false)};
  Sketch s;
  const Term x = s.input({1, 2, 4, 4});
  const Term channels = node(ShapeOf{1, 2}, {x});
  EXPECT_EQ(s.simplified({node(choice, {binary(BinaryKind::Equal, channels, 2.0), x})}), "Conv relu");
  EXPECT_EQ(s.simplified({node(choice, {binary(BinaryKind::Equal, channels, 3.0), x}) + 1.0}), "Conv");
}

TEST(Rewriter, OptimizesTheBranchesOfAnUndecidedIf) {
  Sketch s;
  const Term condition = s.input(Tensor::scalar(true), {DType::Bool, Shape()});
  const Term y = node(If{scaled_conv_branch(true), scaled_conv_branch(false)}, {condition, s.input({1, 2, 4, 4})});
  const Graph result = s.rewritten({y}, optimize);
  ASSERT_EQ(operators(result), "If");
  const Graph& branch = *result.node(0).op.as<If>()->then_branch;
  ASSERT_EQ(operators(branch), "Transpose Conv relu Transpose");
  EXPECT_EQ(branch.constant(branch.node(1).input(1))->packing(), Packing::FilterPanels);
}

TEST(Rewriter, OptimizesTheBodyOfALoop) {
  Sketch inner;
  inner.input({}, {}, DType::Int64);
  const Term running = inner.input({}, {}, DType::Bool);
  const Term x = inner.input({3});
  const Loop loop{std::make_shared<Graph>(inner.graph({running, x * unary(UnaryKind::Sigmoid, x)})), 1};
  Sketch s;
  const Graph result = s.rewritten({node(loop, {s.filled({}, 3, DType::Int64), {}, s.input({3})})});
  EXPECT_EQ(operators(*result.node(0).op.as<Loop>()->body), "silu");
}

TEST(Rewriter, LeavesABranchThatCannotRun) {
  Sketch bad;
  Sketch good;
  const Term past_the_end = node(Gather{}, {bad.constant({3}), bad.ints({2}) + 5.0});
  const If choice{std::make_shared<Graph>(good.graph({good.constant({1})})),
                  std::make_shared<Graph>(bad.graph({past_the_end}))};
  Sketch s;
  EXPECT_EQ(s.optimized({node(choice, {s.input(Tensor::scalar(true), {DType::Bool, Shape()})})}), "If");
}

TEST(Rewriter, CollapsesAChainOfTwentyThousandNodes) {
  Sketch s;
  Term x = conv(s.input({1, 2, 3, 3}), {2, 2, 1, 1});
  for (int i = 0; i < 5000; ++i)
    x = transpose(transpose(x * (i % 2 == 0 ? 2.0 : 0.5), {0, 1, 3, 2}), {0, 1, 3, 2}) * 1.0;
  const Graph result = s.rewritten({x});
  EXPECT_EQ(operators(result), "Conv");
}

TEST(Rewriter, LeavesUnknownRanksAlone) {
  Sketch s;
  const Term x = s.input(Tensor::from<float>({}, {2}), {DType::Float32, std::nullopt});
  EXPECT_EQ(s.optimized({x * s.filled({1}, 1)}), "mul");
  EXPECT_EQ(s.optimized({transpose(transpose(x, {}), {})}), "Transpose Transpose");
  EXPECT_EQ(s.optimized({x * unary(UnaryKind::Sigmoid, x)}), "silu");
}

}  // namespace plumb::test
