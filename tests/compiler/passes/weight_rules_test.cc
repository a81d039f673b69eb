#include <cmath>

#include "compiler/passes/sketch.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/pool.h"

namespace plumb::test {
namespace {

Term padded(Term x, const Ints& pads = {0, 0, 1, 0, 0, 0, 1, 1}, PadMode mode = PadMode::Constant) {
  return node(Pad{mode}, {x, x.sketch->ints(pads)});
}

Term pool(PoolKind kind, Term x, int64_t size, int64_t pad = 0, bool count_padding = false) {
  return node(Pool{kind, {size, size}, window(2, pad), Layout::ChannelsFirst, count_padding}, {x});
}

}  // namespace

TEST(Weights, AbsorbBatchNormAfterEveryKindOfLayer) {
  Sketch s;
  const auto normalized = [&](Term y, const Shape& shape) {
    return (y - s.constant(shape)) / s.constant(shape) * s.constant(shape) + s.constant(shape);
  };
  const Term x = s.input({2, 4, 5, 5}, {0, 2});
  EXPECT_EQ(s.simplified({normalized(conv(x, {6, 2, 3, 3}, 1, 2), {1, 6, 1, 1})}), "Conv");
  const Term up = node(ConvTranspose{window(2, 0), 2}, {x, s.constant({4, 3, 2, 2}), s.constant({6})});
  EXPECT_EQ(s.simplified({normalized(up, {6, 1, 1})}), "ConvTranspose");
  EXPECT_EQ(s.simplified({2.0 - normalized(matmul(x, s.constant({5, 7})), {7})}), "MatMul");
}

TEST(Weights, AbsorbNothingThatVariesAlongAnotherAxisOrWidens) {
  Sketch s;
  const Term y = conv(s.input({1, 4, 4, 4}), {4, 4, 1, 1});
  EXPECT_EQ(s.simplified({y * s.constant({4})}), "Conv mul");
  EXPECT_EQ(s.simplified({y + s.constant({4, 1, 1, 1})}), "Conv add");
  EXPECT_EQ(s.simplified({y + s.constant({1, 1, 4, 1, 1})}), "Conv add");
  EXPECT_EQ(s.simplified({s.constant({4, 1, 1}) / y}), "Conv div");
  EXPECT_EQ(s.simplified({conv(y, {1, 4, 1, 1}) + s.constant({4, 1, 1})}), "Conv Conv add");
  EXPECT_EQ(s.simplified({matmul(s.input({4, 4}), s.constant({4, 4})) + s.constant({4, 1})}), "MatMul add");
  EXPECT_EQ(s.simplified({y * HUGE_VAL}), "Conv mul");
}

TEST(Weights, AResultThatOthersNeedStays) {
  Sketch s;
  const Term y = conv(s.input({1, 4, 4, 4}), {4, 4, 1, 1});
  EXPECT_EQ(s.simplified({y * 2.0, y}), "Conv mul");
  EXPECT_EQ(s.simplified({y * 2.0 + y}), "Conv mul add");
}

TEST(Weights, SharedWeightsAreNotScaledForTheirOtherUser) {
  Sketch s;
  const Term small = s.constant({4, 4});
  EXPECT_EQ(s.simplified({matmul(s.input({2, 4}), small) * 3.0, matmul(s.input({2, 4}), small)}), "MatMul MatMul");
  const Term large = s.constant({300, 300});
  const Term scaled = matmul(s.input({1, 300}), large) * 3.0;
  EXPECT_EQ(s.simplified({scaled, matmul(s.input({1, 300}), large) + 1.0}), "MatMul mul MatMul");
}

TEST(Weights, AbsorbAnInputsScaleAndNeverItsShift) {
  Sketch s;
  const Term x = s.input({1, 4, 5, 5});
  const Term normalized = (x - s.constant({4, 1, 1})) / s.constant({4, 1, 1});
  EXPECT_EQ(s.simplified({conv(normalized, {6, 2, 3, 3}, 0, 2)}), "sub Conv");
  EXPECT_EQ(s.simplified({conv(normalized, {6, 2, 3, 3}, 1, 2)}), "sub Conv");
  EXPECT_EQ(s.simplified({matmul(x * s.constant({5}) + s.constant({5}), s.constant({5, 3}))}), "mul add MatMul");
  EXPECT_EQ(s.simplified({node(ConvTranspose{window(2, 0), 2}, {normalized, s.constant({4, 3, 2, 2})})}),
            "sub ConvTranspose");
}

TEST(Weights, WholeNumbersAbsorbOnlyWhatKeepsTheirSumsExact) {
  Sketch s;
  const Term x = s.input({2, 49});
  const auto count = [&](Term in) { return matmul(in, s.filled({49, 3}, 1)); };
  EXPECT_EQ(s.simplified({count(x) / 49.0}), "MatMul div");
  EXPECT_EQ(s.simplified({count(x / 49.0)}), "div MatMul");
  EXPECT_EQ(s.simplified({count(x) + 1e-8}), "MatMul add");
  EXPECT_EQ(s.simplified({count(x * 2.0) / 8.0 - 3.0}), "MatMul");
}

TEST(Weights, OneExactOutputAmongTrainedOnesStaysExactBeforeAJump) {
  Sketch s;
  const Term x = s.input({4, 2});
  const Term mixed = s.constant(Tensor::from<float>({2, 2}, {1, 0.3F, 1, 0.7F}));
  EXPECT_EQ(s.simplified({matmul(x, mixed) / 49.0}), "MatMul");
  EXPECT_EQ(s.simplified({unary(UnaryKind::Floor, matmul(x, mixed) / 49.0)}), "MatMul div floor");
  EXPECT_EQ(s.simplified({unary(UnaryKind::Floor, matmul(x, s.constant({2, 2})) / 49.0)}), "MatMul floor");
}

TEST(Weights, AnInputThatTheConstantMayWidenKeepsIt) {
  Sketch s;
  EXPECT_EQ(s.simplified({conv(s.input({1, 1, 5, 5}, {1}) * s.constant({3, 1, 1}), {2, 3, 1, 1})}), "mul Conv");
}

TEST(Arithmetic, AChainBecomesOneMulAndOneAdd) {
  Sketch s;
  const Term x = s.input({2, 3});
  EXPECT_EQ(s.simplified({((x * 2.0 + s.constant({3})) / s.constant({3}) + 1.0) * 3.0 - 2.0}), "mul add");
  EXPECT_EQ(s.simplified({x * 2.0 / 3.0}), "mul");
  EXPECT_EQ(s.simplified({x * 4.0 / 4.0}), "");
  EXPECT_EQ(s.simplified({x * s.constant({2, 1}) * s.constant({3})}), "mul mul");
}

TEST(Arithmetic, WhatDependsOnRoundingKeepsItsOrder) {
  Sketch s;
  const Term x = s.input({64});
  EXPECT_EQ(s.simplified({x + 12582912.0 - 12582912.0}), "add sub");
  EXPECT_EQ(s.simplified({unary(UnaryKind::Floor, x * 3.0 / 7.0)}), "mul div floor");
  EXPECT_EQ(s.simplified({(x - 122.4) / 0.003 * 1.5 + 0.5}), "sub mul add");
  EXPECT_EQ(s.simplified({x + 1.0 + 1e-8}), "add add");
  EXPECT_EQ(s.simplified({unary(UnaryKind::Floor, matmul(x * 3.0 / 7.0, s.filled({64, 2}, 1)))}),
            "mul div MatMul floor");
  EXPECT_EQ(s.simplified({node(ArgReduce{}, {x * 3.0 / 7.0})}), "mul div ArgReduce");
  EXPECT_EQ(s.simplified({s.input({8}, {}, DType::Int32) / 2.0 * 2.0}), "div mul");
}

TEST(Arithmetic, SmallPowersBecomeCheaperOperators) {
  Sketch s;
  const Term square = binary(BinaryKind::Pow, s.input({8}), 2.0);
  EXPECT_EQ(s.simplified({binary(BinaryKind::Pow, square, 0.5)}), "mul sqrt");
  EXPECT_EQ(s.simplified({binary(BinaryKind::Pow, square, 1.5)}), "mul pow");
}

TEST(Windows, AConvolutionAbsorbsOnlyZerosAroundTheImage) {
  Sketch s;
  const Term x = s.input({1, 2, 5, 5}, {2, 3});
  EXPECT_EQ(s.simplified({conv(padded(x), {3, 2, 3, 3}, 1)}), "Conv");
  EXPECT_EQ(s.simplified({conv(padded(x, {0, 0, 1, 1, 0, 0, 1, 1}, PadMode::Reflect), {3, 2, 3, 3})}), "Pad Conv");
  EXPECT_EQ(s.simplified({conv(padded(x, {0, 1, 1, 1, 0, 0, 1, 1}), {3, 3, 3, 3})}), "Pad Conv");
  EXPECT_EQ(s.simplified({conv(padded(x, {0, 0, -1, 1, 0, 0, 1, 1}), {3, 2, 3, 3}, 1)}), "Pad Conv");
  const Term ones = node(Pad{}, {x, s.ints({0, 0, 1, 1, 0, 0, 1, 1}), s.filled({}, 1)});
  EXPECT_EQ(s.simplified({conv(ones, {3, 2, 3, 3})}), "Pad Conv");
}

TEST(Windows, OnlyAnAverageThatCountsItsPaddingAbsorbsAPad) {
  Sketch s;
  const Term x = padded(s.input({1, 2, 5, 5}));
  EXPECT_EQ(s.simplified({pool(PoolKind::Average, x, 3)}), "Pool");
  EXPECT_EQ(s.simplified({pool(PoolKind::Average, x, 3, 1, true)}), "Pool");
  EXPECT_EQ(s.simplified({pool(PoolKind::Average, x, 3, 1, false)}), "Pad Pool");
  EXPECT_EQ(s.simplified({pool(PoolKind::Max, x, 3)}), "Pad Pool");
}

TEST(Windows, AnAverageOverTheWholeImageIsAMean) {
  Sketch s;
  EXPECT_EQ(s.simplified({pool(PoolKind::Average, s.input({1, 2, 3, 3}), 3)}), "Reduce");
  EXPECT_EQ(s.simplified({pool(PoolKind::Average, s.input({1, 2, 3, 3}), 3, 1)}), "Pool");
  EXPECT_EQ(s.simplified({pool(PoolKind::Average, s.input({1, 2, 4, 3}, {2}), 3)}), "Pool");
}

}  // namespace plumb::test
