#include <algorithm>

#include "net.h"
#include "runtime/backends/cpu/storage.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "support/random_graph.h"

namespace plumb::test {
namespace {

/// Two products with whatever `between` and `after` add. Gives the types in which each product is kept.
template <class Between, class After>
std::pair<DType, DType> product_types(const Between& between, const After& after, double weight = 1) {
  Rng rng(1);
  Graph graph;
  Builder add(graph);
  const auto product = [&](ValueId x) {
    return add.add(MatMul{}, {x, add.constant(random_tensor(rng, {8, 8}, DType::Float32, -weight, weight))});
  };
  const ValueId first = product(graph.add_input({DType::Float32, Shape{4, 8}}));
  const ValueId second = product(between(add, first));
  graph.add_output(after(add, second));
  const std::vector<DType> types = cpu::storage_types(graph, true);
  return {types[first], types[second]};
}

TEST(Fp16Choice, KeepsInFloat32WhatHalvesCannotHold) {
  using enum DType;
  const auto unary = [](UnaryKind kind) { return [=](Builder& add, ValueId x) { return add.unary(kind, x); }; };
  const auto relu = unary(UnaryKind::Relu);
  const auto square = [](Builder& add, ValueId x) { return add.binary(BinaryKind::Mul, x, x); };
  const auto index = [](Builder& add, ValueId x) { return add.cast(add.unary(UnaryKind::Abs, x), Int64); };
  const auto normed_square = [&](Builder& add, ValueId x) {
    return add.unary(UnaryKind::Relu, add.add(Norm{{-1}}, {square(add, x)}));
  };
  EXPECT_EQ(product_types(relu, relu), std::pair(Float16, Float16));
  EXPECT_EQ(product_types(square, relu), std::pair(Float32, Float32));
  EXPECT_EQ(product_types(normed_square, relu), std::pair(Float32, Float16));
  EXPECT_EQ(product_types(relu, unary(UnaryKind::Log)), std::pair(Float16, Float32));
  EXPECT_EQ(product_types(relu, unary(UnaryKind::Sin)), std::pair(Float16, Float32));
  EXPECT_EQ(product_types(relu, index), std::pair(Float16, Float32));
  EXPECT_EQ(product_types(relu, relu, 1e6), std::pair(Float32, Float32));
  EXPECT_EQ(product_types(relu, relu, 1e-6), std::pair(Float32, Float32));
}

class Fp16 : public testing::Test {
 protected:
  void SetUp() override {
    if (kernels.half == nullptr) GTEST_SKIP() << "this CPU has no fp16 arithmetic";
  }

  testing::AssertionResult matches(const Graph& graph, const std::vector<Tensor>& inputs, double tolerance) const {
    return cpu_matches(graph, inputs, interpret(graph, inputs), kernels, 1, tolerance, true);
  }

  const cpu::Kernels& kernels = *runnable_kernels().front();
};

TEST_F(Fp16, LongSumsOfOneSignKeepTheirDigits) {
  // Summed in one run, they would stop growing at 2048 times a term.
  Rng rng(1);
  Graph graph;
  Builder add(graph);
  const Tensor x = random_tensor(rng, {7, 8192}, DType::Float32, 0.5, 1);
  graph.add_output(add.add(
      MatMul{}, {graph.add_input(Type::of(x)), add.constant(random_tensor(rng, {8192, 40}, DType::Float32, 0.5, 1))}));
  EXPECT_TRUE(matches(graph, {x}, 1e-2));
  EXPECT_FALSE(matches(graph, {x}, 1e-5));
}

TEST_F(Fp16, EachActivationIsRightOverTheWholeRange) {
  using enum UnaryKind;
  for (const UnaryKind kind :
       {Relu, Clip, LeakyRelu, Elu, HardSigmoid, HardSwish, Sigmoid, Silu, Tanh, Gelu, GeluTanh, Softplus, Abs}) {
    for (const double range : {1, 12, 30000}) {
      Rng rng(2);
      Graph graph;
      Builder add(graph);
      const Tensor x = random_tensor(rng, {97, 1}, DType::Float32, -range, range);
      const ValueId copies =
          add.add(MatMul{}, {graph.add_input(Type::of(x)), add.constant(random_tensor(rng, {1, 37}))});
      graph.add_output(add.unary(kind, copies, 0.2, 0.5));
      EXPECT_TRUE(matches(graph, {x}, 3e-3)) << range;
    }
  }
}

TEST_F(Fp16, ATransposedConvolutionFollowsInHalves) {
  Rng rng(5);
  for (int trial = 0; trial < 20; ++trial) {
    Graph graph;
    Builder add(graph);
    const auto weights = [&](const Shape& shape) { return add.constant(random_tensor(rng, shape)); };
    const int64_t inputs = random_int(rng, 4, 20);
    const int64_t outputs = random_int(rng, 4, 40);
    const Tensor x = random_tensor(rng, {2, 5, random_int(rng, 3, 12), 3});
    const ValueId halves = add.add(MatMul{}, {graph.add_input(Type::of(x)), weights({3, inputs})});
    const Window window{{random_int(rng, 1, 3), 2}, {1, random_int(rng, 1, 2)}, {1, 0}, {0, 1}};
    const ValueId filter = weights({inputs, outputs, random_int(rng, 1, 4), random_int(rng, 2, 4)});
    const ValueId up = add.add(ConvTranspose{window, 1, Layout::ChannelsLast}, {halves, filter, weights({outputs})});
    graph.add_output(add.unary(UnaryKind::Relu, up));
    ASSERT_EQ(cpu::storage_types(graph, true)[up], DType::Float16);
    EXPECT_TRUE(matches(graph, {x}, 1e-2)) << trial;
  }
}

TEST_F(Fp16, ALayerNormTakesRowsOfAnySize) {
  // From a spread whose squares vanish to one whose squares overflow, and a mean far from zero.
  for (const auto& [low, high] : {std::pair(-1e-3, 1e-3), {-1, 1}, {-3e4, 3e4}, {20, 30}}) {
    for (const int64_t columns : {5, 37, 300}) {
      Rng rng(3);
      Graph graph;
      Builder add(graph);
      const Tensor weights = random_tensor(rng, {1, columns}, DType::Float32, low, high);
      const ValueId rows = add.add(MatMul{}, {graph.add_input({DType::Float32, Shape{6, 1}}), add.constant(weights)});
      const auto per_column = [&] { return add.constant(random_tensor(rng, {columns})); };
      graph.add_output(add.add(Norm{{-1}, 1e-12}, {rows, per_column(), per_column()}));
      ASSERT_EQ(cpu::storage_types(graph, true)[graph.outputs()[0]], DType::Float16);
      EXPECT_TRUE(matches(graph, {random_tensor(rng, {6, 1}, DType::Float32, 0.5, 1)}, 1e-2)) << high << ' ' << columns;
    }
  }
}

TEST_F(Fp16, AttentionKeepsAMaskThatHalvesCannotHold) {
  for (const bool masked : {false, true}) {
    Rng rng(4);
    Graph graph;
    Builder add(graph);
    const Tensor x = random_tensor(rng, {2, 301, 12});
    const ValueId input = graph.add_input(Type::of(x));
    const auto projected = [&] { return add.add(MatMul{}, {input, add.constant(random_tensor(rng, {12, 20}))}); };
    ValueIds operands = {projected(), projected(), projected()};
    // Causal, except that the first row is masked all along.
    Tensor mask = Tensor::zeros(DType::Float32, {301, 301});
    for (int64_t i = 0; i < mask.size(); ++i) mask.values<float>()[i] = i % 301 >= i / 301 ? -3.4e38F : 0;
    if (masked) operands.push_back(add.constant(mask));
    graph.add_output(add.add(Attention{0.3}, operands));
    ASSERT_EQ(cpu::storage_types(graph, true)[graph.outputs()[0]], DType::Float16);
    EXPECT_TRUE(matches(graph, {x}, 1e-2)) << masked;
  }
}

TEST_F(Fp16, ARecurrentCellCountsPastWhereHalvesStop) {
  // With open gates the cell gains 0.1 in each of 4000 steps. In fp16 it would stop at 256.
  constexpr int64_t units = 4;
  Graph graph;
  Builder add(graph);
  const Tensor x = Tensor::zeros(DType::Float32, {4000, 1, 1});
  Tensor bias = Tensor::zeros(DType::Float32, {4 * units});
  for (int64_t i = 0; i < bias.size(); ++i) bias.values<float>()[i] = i < 3 * units ? 30 : 0.1F;
  const auto zeros = [&](int64_t rows) { return add.constant(Tensor::zeros(DType::Float32, {rows, 4 * units})); };
  const ValueIds results =
      add.add_node(Recurrent{}, {graph.add_input(Type::of(x)), zeros(1), zeros(units), add.constant(bias)});
  graph.add_output(results[0]);
  graph.add_output(results[2]);
  ASSERT_EQ(cpu::storage_types(graph, true)[results[0]], DType::Float16);
  EXPECT_TRUE(matches(graph, {x}, 2e-3));
}

TEST_F(Fp16, RandomGraphsKeepTheirAnswers) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const RandomCase test = random_case(seed);
    ASSERT_TRUE(cpu_matches(optimize(*test.graph), test.inputs, test.expected, kernels, 1, fp16_tolerance, true))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace plumb::test
