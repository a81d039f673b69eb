#include <cfloat>
#include <cmath>
#include <numbers>

#include "cpu_harness.h"
#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"

namespace plumb::test {
namespace {

/// Dense around 0, every magnitude of both signs, and the special values.
Tensor sample_points() {
  std::vector<float> points = {0,    -0.0F, INFINITY, -INFINITY, NAN,   FLT_MAX,       -FLT_MAX,
                               0.5F, -0.5F, 1.5F,     2.5F,      -2.5F, 0x1p23F - 0.5F};
  for (int i = 1; i < 5300; i += 7) points.push_back(static_cast<float>(i * std::numbers::pi / 2));
  for (int i = -12'000; i <= 12'000; ++i) points.push_back(static_cast<float>(i) * 0.00917F);
  for (int exponent = -120; exponent < 127; ++exponent) {
    points.insert(points.end(), {std::ldexp(1.3F, exponent), std::ldexp(-1.7F, exponent)});
  }
  return Tensor::from<float>({std::ssize(points)}, points);
}

void expect_accuracy(const Unary& function, double relative, double absolute) {
  const Tensor x = sample_points();
  const std::vector<double> wanted = to_doubles(Op(function).evaluate({&x, 1})[0]);
  const std::span<const float> points = x.values<float>();
  for (const cpu::Kernels* kernels : runnable_kernels()) {
    std::vector<float> got(points.size());
    kernels->activate(*cpu::as_activation(function), {points.data()}, {got.data()}, {1, x.size()});
    for (size_t i = 0; i < got.size(); ++i) {
      if (got[i] == wanted[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
      ASSERT_NEAR(got[i], wanted[i], relative * std::abs(wanted[i]) + absolute)
          << enum_name(function.kind) << " of " << points[i] << " on " << kernels->name;
    }
  }
}

void expect_match(const Op& op, const std::vector<Tensor>& inputs) {
  Graph graph;
  ValueIds ids;
  for (const Tensor& input : inputs) ids.push_back(graph.add_input(Type::of(input)));
  graph.add_output(graph.add_node(op, ids)[0]);
  const std::vector<Tensor> expected = interpret(graph, inputs);
  for (const cpu::Kernels* kernels : runnable_kernels()) {
    for (const int threads : {1, 4}) EXPECT_TRUE(cpu_matches(graph, inputs, expected, *kernels, threads, 1e-5));
  }
}

}  // namespace

TEST(CpuMath, FunctionsKeepTheirRelativeAccuracy) {
  expect_accuracy({UnaryKind::Exp}, 4e-7, 2e-45);
  expect_accuracy({UnaryKind::Tanh}, 5e-7, 0);
  expect_accuracy({UnaryKind::Erf}, 5e-7, 0);
  expect_accuracy({UnaryKind::Elu, 1.5, 1.1}, 5e-7, 0);
  for (const UnaryKind kind : {UnaryKind::Log, UnaryKind::Sin, UnaryKind::Cos}) expect_accuracy({kind}, 5e-7, 0);
}

TEST(CpuMath, TheLogarithmTakesSubnormalNumbers) {
  expect_match(Unary{UnaryKind::Log}, {Tensor::from<float>({3}, {1e-45F, 3e-41F, 1.1e-38F})});
}

TEST(CpuMath, RoundingIsExact) {
  for (const UnaryKind kind : {UnaryKind::Floor, UnaryKind::Ceil, UnaryKind::Round}) expect_accuracy({kind}, 0, 0);
}

TEST(CpuMath, ActivationsAreAccurateWhereTheyAreNotNegligible) {
  expect_accuracy({UnaryKind::Sigmoid}, 5e-7, 1e-8);
  expect_accuracy({UnaryKind::Silu}, 5e-7, 2e-8);
  expect_accuracy({UnaryKind::Softplus}, 5e-7, 2e-8);
  expect_accuracy({UnaryKind::Gelu}, 5e-7, 2e-7);
  expect_accuracy({UnaryKind::GeluTanh}, 5e-7, 1e-7);
  expect_accuracy({UnaryKind::HardSwish, 1.0 / 6, 0.5}, 5e-7, 2e-7);
  expect_accuracy({UnaryKind::Relu}, 0, 0);
}

TEST(CpuMath, SoftmaxTakesMasksAndKeepsNaN) {
  const Tensor rows = Tensor::from<float>({5, 3}, {1, -INFINITY, 2, -INFINITY, -INFINITY, -INFINITY, -FLT_MAX, -FLT_MAX,
                                                   -FLT_MAX, 0, NAN, 1, 1e30F, -1e30F, 0});
  expect_match(Softmax{}, {rows});
}

TEST(CpuMath, LongSumsStayAccurate) {
  Rng rng(1);
  expect_match(Norm{{1}}, {random_tensor(rng, {2, 300'001}, DType::Float32, 9, 11)});
  expect_match(Softmax{}, {random_tensor(rng, {1, 300'001})});
}

TEST(CpuAttention, TilesOfQueriesMatchWithBroadcastHeadsAndMasks) {
  Rng rng(2);
  for (const Shape& mask : {Shape{2, 1, 1, 211}, Shape{70, 211}, Shape{70, 1}}) {
    expect_match(Attention{0.3}, {random_tensor(rng, {2, 3, 70, 21}), random_tensor(rng, {2, 1, 211, 21}),
                                  random_tensor(rng, {211, 35}), random_tensor(rng, mask)});
  }
}

}  // namespace plumb::test
