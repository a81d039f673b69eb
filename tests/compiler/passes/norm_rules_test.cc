#include "compiler/passes/sketch.h"
#include "runtime/ops/normalize.h"

namespace plumb::test {
namespace {

using enum UnaryKind;

Term mean(Term x, const Ints& axes = {-1}) { return reduce(ReduceKind::Mean, x, axes); }
Term square(Term x) { return binary(BinaryKind::Pow, x, 2.0); }
Term deviation(Term centered, const Ints& axes = {-1}) { return unary(Sqrt, mean(square(centered), axes) + 1e-3); }

/// The one Norm that the graph becomes.
Norm fused(const Sketch& s, Term output) {
  const Graph result = s.rewritten({output});
  EXPECT_EQ(operators(result), "Norm");
  const auto* norm = result.nodes().back().op.as<Norm>();
  return norm != nullptr ? *norm : Norm();
}

}  // namespace

TEST(Norms, LayerNormAsPyTorchWritesIt) {
  Sketch s;
  const Term x = s.input({2, 5, 6}, {0, 1});
  const Term centered = x - mean(x);
  const Norm norm = fused(s, centered / deviation(centered) * s.constant({6}) + s.constant({6}));
  EXPECT_TRUE(norm.center);
  EXPECT_EQ(norm.axes, Ints{2});
  EXPECT_FLOAT_EQ(norm.epsilon, 1e-3);
}

TEST(Norms, LayerNormInOtherSpellings) {
  Sketch s;
  const Term x = s.input({2, 5, 6}, {0});
  EXPECT_TRUE(fused(s, s.constant({6}) + s.constant({6}) * (x - mean(x)) / deviation(x - mean(x), {2})).center);
  const Term centered = x - reduce(ReduceKind::Sum, x, {2, 1}) / 30.0;
  const Term variance = reduce(ReduceKind::Sum, centered * centered, {1, 2}) / 30.0;
  EXPECT_EQ(fused(s, binary(BinaryKind::Pow, 1e-3 + variance, -0.5) * centered * s.constant({5, 6})).axes,
            (Ints{1, 2}));
}

TEST(Norms, LayerNormAsTensorFlowWritesIt) {
  Sketch s;
  const Term x = s.input({2, 5, 6}, {0, 1});
  const Term average = mean(x);
  const Term multiplier = unary(Reciprocal, deviation(x - average)) * s.constant({6});
  EXPECT_TRUE(fused(s, x * multiplier + (s.constant({6}) - average * multiplier)).center);
  EXPECT_TRUE(fused(s, (unary(Neg, average) * multiplier + s.constant({6})) + multiplier * x).center);
  const std::string wrong_sign = s.simplified({x * multiplier + (average * multiplier + s.constant({6}))});
  EXPECT_EQ(wrong_sign.find("Norm"), std::string::npos);
}

TEST(Norms, RmsNorm) {
  Sketch s;
  const Term x = s.input({2, 5, 6}, {0, 1});
  EXPECT_FALSE(fused(s, s.constant({6}) * (x * (1.0 / deviation(x)))).center);
  EXPECT_FALSE(fused(s, x * (unary(Reciprocal, deviation(x)) * s.constant({6}))).center);
}

TEST(Norms, OtherAxesKeepTheirMeaning) {
  Sketch s;
  const Term x = s.input({2, 6, 6});
  const Term columns = x - mean(x, {1});
  EXPECT_EQ(fused(s, columns / deviation(columns, {1}) * s.constant({6}) + s.constant({6})).axes, Ints{1});
  EXPECT_EQ(s.simplified({columns / deviation(columns)}), "Reduce sub Norm");
  const Term rows = x - mean(x);
  EXPECT_EQ(fused(s, rows / deviation(rows) * s.constant({6, 1}) + s.constant({6, 1})).axes, Ints{2});
}

TEST(Norms, LookAlikesStay) {
  Sketch s;
  const Term x = s.input({6, 6});
  const Term shared = deviation(x);
  const std::vector<std::vector<Term>> look_alikes = {
      {x / (unary(Sqrt, mean(square(x))) + 0.1)},
      {x / unary(Sqrt, reduce(ReduceKind::Mean, square(x), {-1}, false) + 1e-3)},
      {x / unary(Sqrt, reduce(ReduceKind::Sum, square(x), {-1}) / 5.0 + 1e-3)},
      {x / unary(Sqrt, mean(x * unary(Tanh, x)) + 1e-3)},
      {x / deviation(x - mean(x))},
      {x * deviation(x)},
      {x / shared, shared}};
  for (const auto& outputs : look_alikes) EXPECT_EQ(s.simplified(outputs).find("Norm"), std::string::npos);
}

TEST(Norms, AbsorbNeitherResidualsNorTablesNorWhatWidens) {
  Sketch s;
  const Term x = s.input({2, 5, 6});
  const Term y = node(Norm{{2}}, {x, s.constant({6}), s.constant({6})});
  EXPECT_EQ(s.simplified({y * s.constant({6}) + 1.0}), "Norm");
  EXPECT_EQ(s.simplified({y + x}), "Norm add");
  EXPECT_EQ(s.simplified({y + s.constant({5, 6})}), "Norm add");
  EXPECT_EQ(s.simplified({node(Norm{{0}}, {s.input({4, 1}, {1})}) * s.constant({6})}), "Norm mul");
}

}  // namespace plumb::test
