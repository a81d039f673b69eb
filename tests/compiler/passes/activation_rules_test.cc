#include <cmath>

#include "compiler/passes/sketch.h"

namespace plumb::test {
namespace {

using enum UnaryKind;

constexpr double root2 = 1.4142135381698608;
constexpr double tanh_slope = 0.7978845608;

Term clip(Term x, double low, double high) { return unary(Clip, x, low, high); }

}  // namespace

TEST(Activations, BoundsMergeIntoOneClip) {
  Sketch s;
  const Term x = s.input({64});
  EXPECT_EQ(s.simplified({binary(BinaryKind::Min, 2.0, relu(x))}), "clip");
  EXPECT_EQ(s.simplified({binary(BinaryKind::Max, x, 0.0)}), "relu");
  EXPECT_EQ(s.simplified({relu(relu(x))}), "relu");
  EXPECT_EQ(s.simplified({clip(clip(x, -3, -1), 1, 2)}), "clip");
  EXPECT_EQ(s.simplified({clip(x, -HUGE_VAL, HUGE_VAL)}), "");
  EXPECT_EQ(s.simplified({relu(clip(x, 2, 1))}), "clip relu");
  EXPECT_EQ(s.simplified({binary(BinaryKind::Max, x, s.filled({1, 1}, 0))}), "max");
}

TEST(Activations, GeluInEverySpelling) {
  Sketch s;
  const Term x = s.input({64}, {0});
  EXPECT_EQ(s.simplified({x * (unary(Erf, x / root2) + 1.0) * 0.5}), "gelu");
  EXPECT_EQ(s.simplified({x * (0.5 * (1.0 + unary(Erf, x * 0.70710678)))}), "gelu");
  EXPECT_EQ(s.simplified({(unary(Erf, x / root2) + 1.0) * (x / 2.0)}), "gelu");
  EXPECT_EQ(s.simplified({x * (0.5 + 0.5 * unary(Erf, x / root2))}), "gelu");
  EXPECT_EQ(s.simplified({0.5 * x * (1.0 - unary(Erf, unary(Neg, x) * 0.70710678))}), "gelu");
  const Term half = s.input({64}, {}, DType::Float16);
  EXPECT_EQ(s.simplified({half * (unary(Erf, half / root2) + 1.0) * 0.5}), "gelu");
}

TEST(Activations, TanhGeluInEverySpelling) {
  Sketch s;
  const Term x = s.input({64});
  const auto gelu = [&](Term inner) { return 0.5 * x * (1.0 + unary(Tanh, inner)); };
  EXPECT_EQ(s.simplified({gelu(tanh_slope * (x + 0.044715 * binary(BinaryKind::Pow, x, 3.0)))}), "gelu_tanh");
  EXPECT_EQ(s.simplified({gelu((x * (x * x) * 0.044715 + x) * tanh_slope)}), "gelu_tanh");
  EXPECT_EQ(s.simplified({gelu(x * tanh_slope * (1.0 + 0.044715 * x * x))}), "gelu_tanh");
}

TEST(Activations, GeluLookAlikesStay) {
  Sketch s;
  const Term x = s.input({64});
  const Term y = s.input({64});
  const Term gate = unary(Erf, x / root2) + 1.0;
  const std::vector<std::vector<Term>> look_alikes = {
      {x * (unary(Erf, x / 1.41) + 1.0) * 0.5},
      {x * (unary(Erf, x / root2) + 2.0) * 0.5},
      {x * (1.0 - unary(Erf, x / root2)) * 0.5},
      {y * gate * 0.5},
      {x * gate * 0.4},
      {x * gate * 0.5, gate},
      {0.5 * x * (1.0 + unary(Tanh, tanh_slope * (x + 0.044715 * x * x)))},
      {x * (unary(Erf, x / s.filled({1, 1}, root2)) + 1.0) * 0.5}};
  for (const auto& outputs : look_alikes) EXPECT_EQ(s.simplified(outputs).find("gelu"), std::string::npos);
}

TEST(Activations, Silu) {
  Sketch s;
  const Term x = s.input({2, 8});
  const Term gate = unary(Sigmoid, x);
  EXPECT_EQ(s.simplified({gate * x}), "silu");
  EXPECT_EQ(s.simplified({gate * x, gate}), "sigmoid mul");
  EXPECT_EQ(s.simplified({gate * s.input({2, 8})}), "sigmoid mul");
  EXPECT_EQ(s.simplified({x * unary(Sigmoid, x + 1.0)}), "add sigmoid mul");
}

TEST(Activations, QuickGeluBetweenLayersIsASilu) {
  Sketch s;
  const Term x = matmul(s.input({2, 8}), s.constant({8, 8}, -0.5, 0.5));
  EXPECT_EQ(s.simplified({matmul(x * unary(Sigmoid, 1.702 * x), s.constant({8, 8}))}), "MatMul silu MatMul");
}

TEST(Activations, HardSigmoidAndHardSwishInEverySpelling) {
  Sketch s;
  const Term x = s.input({64});
  const Term relu6 = clip(x + 3.0, 0, 6);
  EXPECT_EQ(s.simplified({relu6 / 6.0}), "hard_sigmoid");
  EXPECT_EQ(s.simplified({clip(x * 0.2 + 0.5, 0, 1)}), "hard_sigmoid");
  EXPECT_EQ(s.simplified({x * relu6 / 6.0}), "hard_swish");
  EXPECT_EQ(s.simplified({relu6 * 0.16666667 * x}), "hard_swish");
  EXPECT_EQ(s.simplified({x / 6.0 * binary(BinaryKind::Min, relu(3.0 + x), 6.0)}), "hard_swish");
  EXPECT_EQ(s.simplified({x * unary(HardSigmoid, x, 0.2, 0.5)}), "hard_swish");
  EXPECT_EQ(s.simplified({x * relu6 / 5.0}), "add clip mul div");
  EXPECT_EQ(s.simplified({clip(x + 3.0, 1, 6) / 6.0}), "add clip div");
}

TEST(Activations, ALargeShiftStaysAheadOfTheSlope) {
  Sketch s;
  const Term x = s.input(Tensor::from<float>({3}, {1000001, 1000002, 1000003}), {DType::Float32, Shape{3}});
  EXPECT_EQ(s.simplified({clip((x - 1e6) * 0.1, 0, 1)}), "sub mul clip");
  EXPECT_EQ(s.simplified({clip(x - 1e6, 0, 6) / 6.0}), "sub clip div");
  EXPECT_EQ(s.simplified({x * clip(x - 1e6, 0, 6) / 6.0}), "sub clip mul div");
}

TEST(Activations, ALayerDoesNotSwallowPartOfAPattern) {
  Sketch s;
  const Term x = conv(s.input({1, 2, 4, 4}), {2, 2, 1, 1}) + s.constant({2, 1, 1});
  EXPECT_EQ(s.simplified({conv(x * clip(x + 3.0, 0, 6) / 6.0, {2, 2, 1, 1})}), "Conv hard_swish Conv");
}

}  // namespace plumb::test
