#include "runtime/ops/quantized.h"

#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/decompose.h"
#include "runtime/ops/op_testing.h"
#include "runtime/ops/weight_pairs.h"

namespace plumb::test {
namespace {

TEST(Multiplier, RoundsByItsRule) {
  const auto quarters = [](Rounding rounding) {
    Ints steps;
    for (const int32_t sum : {-10, -6, -5, 5, 6, 10}) steps.push_back(Multiplier::of(0.25, rounding)(sum));
    return steps;
  };
  EXPECT_EQ(quarters(Rounding::HalfEven), (Ints{-2, -2, -1, 1, 2, 2}));
  EXPECT_EQ(quarters(Rounding::HalfAway), (Ints{-3, -2, -1, 1, 2, 3}));
  // It rounds twice: 5 halved is 3, and 3 halved is 2.
  EXPECT_EQ(quarters(Rounding::FixedPoint), (Ints{-3, -2, -1, 2, 2, 3}));
}

TEST(WeightPairs, StayExactAtTheirScale) {
  // Two inputs of two taps: 3 pairs with 2, and -4 with 1.
  const std::vector<float> weights = {3, -4, 2, 1};
  const float scale = smallest_pairwise_scale(weights, 2);
  EXPECT_EQ(std::lrint(3 / scale) + std::lrint(2 / scale), largest_pair_sum);
  EXPECT_FLOAT_EQ(smallest_pairwise_scale(std::vector<float>{3, -4}, 1), 4.0F / 127);
}

TEST(IntegerOperators, DecomposeToWithinOneStep) {
  Rng rng(1);
  const auto quantized = [&](const Shape& shape) { return random_tensor(rng, shape, DType::Int8, -128, 127); };
  const QuantScale from{0.03, -7};
  const QuantizedResult to{DType::UInt8, {0.05, 110}, Rounding::HalfEven, 20, 240};
  const Window window{{2}, {1}, {1}, {1}};
  const Tensor x = quantized({2, 4, 9});
  const Tensor bias = random_tensor(rng, {6}, DType::Int32, -999, 999);
  const Tensor scales = random_tensor(rng, {6}, DType::Float32, 0.001, 0.004);
  const std::vector<std::pair<Op, Tensors>> nodes = {
      {QuantizedConv{{window, 2}, from, to}, {x, quantized({6, 2, 3}), bias, scales, quantized({})}},
      {QuantizedConv{{window, 2}, from, {DType::Int32}},
       {x, quantized({6, 2, 3}), bias, {}, quantized({6}), quantized({1})}},
      {QuantizedMatMul{from, to}, {x, quantized({9, 6}), bias, scales, quantized({6})}},
      {QuantizedBinary{BinaryKind::Sub, from, {0.02, 5}, to}, {x, quantized({4, 1})}},
      {QuantizedAveragePool{{.kind = PoolKind::Average, .kernel = {3}, .window = window}, from, to}, {x}},
      {QuantizedMean{false, from, to}, {x, ints({-1})}},
      {Lookup{}, {x, quantized({256})}},
  };
  for (const auto& [op, tensors] : nodes) {
    Graph graph;
    Builder builder(graph);
    ValueIds inputs = {graph.add_input(Type::of(x))};
    for (size_t i = 1; i < tensors.size(); ++i) inputs.push_back(tensors[i] ? builder.constant(tensors[i]) : no_value);
    graph.add_output(decompose_integer_operator(builder, op, inputs));
    const Ints got = to_ints(interpret(graph, std::span(&x, 1))[0]);
    const Ints wanted = to_ints(run(op, tensors));
    ASSERT_EQ(got.size(), wanted.size()) << to_string(op);
    for (size_t i = 0; i < got.size(); ++i) EXPECT_LE(std::abs(got[i] - wanted[i]), 1) << to_string(op);
  }
}

}  // namespace
}  // namespace plumb::test
