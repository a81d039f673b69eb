#include "tools/verify/plan_check.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "compiler/passes/optimize.h"
#include "plan_harness.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/core/format.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reduce.h"
#include "support/random_graph.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

constexpr int layers = 5;
constexpr uint64_t random_graphs = 150;

Chain cnn(int leaky_layer = -1) {
  Rng rng(1);
  Chain chain(random_tensor(rng, {1, 5, 14, 13}));
  for (int i = 0; i < layers; ++i) {
    chain.add(format("conv{}", i), Conv{Window::dense(2)}, {random_tensor(rng, {5, 5, 3, 3}), random_tensor(rng, {5})});
    chain.add(format("relu{}", i), i == leaky_layer ? Unary{UnaryKind::LeakyRelu, 0.01} : Unary{UnaryKind::Relu});
  }
  return chain;
}

int64_t count_wrong(const BackendReport& report) {
  const auto wrong = [](const Check& check) { return is_wrong(check.verdict); };
  return std::count_if(report.steps.begin(), report.steps.end(), wrong) +
         std::count_if(report.outputs.begin(), report.outputs.end(), wrong);
}

TEST(PlanCheck, PassesTheOptimisedPlanOnTheCpu) {
  const Chain chain = cnn();
  const BackendReport report = chain.check(optimize(chain.graph()), make_cpu_backend({}));
  EXPECT_EQ(report.first_bad(), nullptr);
  EXPECT_GE(report.tensors_checked, layers);
}

TEST(PlanCheck, BlamesAWrongKernelAndNoStepAfterIt) {
  const Chain chain = cnn();
  for (const float planted : {1000.0F, NAN, INFINITY}) {
    for (int layer = 0; layer < layers; ++layer) {
      const std::string name = format("conv{}", layer);
      const BackendReport report =
          chain.check(optimize(chain.graph()), faulty_at(name, [=](std::span<float> values) { values[7] = planted; }));
      ASSERT_NE(report.first_bad(), nullptr) << name;
      EXPECT_EQ(report.first_bad()->verdict, Verdict::WrongKernel);
      EXPECT_EQ(report.first_bad()->label.tensor, name + "_out");
      EXPECT_EQ(report.first_bad()->label.op, "Conv");
      EXPECT_EQ(count_wrong(report), 1) << name << " " << planted;
    }
  }
}

TEST(PlanCheck, PassesRandomGraphsOnTheCpu) {
  for (uint64_t seed = 0; seed < random_graphs; ++seed) {
    const RandomCase sample = random_case(seed);
    const BackendReport report =
        check_against(*sample.graph, sample.inputs, optimize(*sample.graph), make_cpu_backend({}));
    for (const Check& step : report.steps)
      EXPECT_LE(step.verdict, Verdict::Drift) << seed << " " << step.label.kernel << ": " << step.detail;
    EXPECT_EQ(report.first_bad(), nullptr) << seed;
  }
}

TEST(PlanCheck, BlamesOnlyTheDamagedStepOfARandomGraph) {
  for (uint64_t seed = 0; seed < random_graphs; ++seed) {
    const RandomCase sample = random_case(seed);
    uint64_t step = 0;
    std::optional<uint64_t> damaged;
    const auto damage = [&](const Node& /*node*/, std::span<Tensor> outputs) {
      if (!damaged && step >= seed % 8 && outputs[0].dtype() == DType::Float32 && outputs[0].size() > 0) {
        for (float& value : outputs[0].values<float>()) value = 1.25F * value + 0.25F;
        damaged = step;
      }
      ++step;
    };
    const BackendReport report =
        check_against(*sample.graph, sample.inputs, optimize(*sample.graph), faulty_backend(damage));
    EXPECT_EQ(count_wrong(report), damaged ? 1 : 0) << seed;
    EXPECT_EQ(report.first_bad(), damaged ? &report.steps.at(*damaged) : nullptr) << seed;
  }
}

TEST(PlanCheck, BlamesAWrongRewrite) {
  for (int layer = 0; layer < layers; ++layer) {
    const BackendReport report = cnn().check(optimize(cnn(layer).graph()), make_cpu_backend({}));
    ASSERT_NE(report.first_bad(), nullptr);
    EXPECT_EQ(report.first_bad()->verdict, Verdict::WrongGraph);
    EXPECT_EQ(report.first_bad()->label.tensor, format("relu{}_out", layer));
    EXPECT_EQ(count_wrong(report), 1);
  }
}

TEST(PlanCheck, AJumpAfterHarmlessRoundingIsDrift) {
  for (const Op& jump : {Op(Unary{UnaryKind::Floor}), Op(ArgReduce{})}) {
    Chain chain(Tensor::from<float>({2}, {0.3F, 0.3F}));
    chain.add("scale", Binary{BinaryKind::Mul}, {Tensor::scalar(10.0F)});
    chain.add("jump", jump);
    const BackendReport report =
        chain.check(chain.graph(), faulty_at("scale", [](std::span<float> values) { values[0] -= 1e-6F; }));
    EXPECT_EQ(report.first_bad(), nullptr);
    EXPECT_EQ(report.outputs[0].verdict, Verdict::Drift);
  }
}

TEST(PlanCheck, AJumpOnExactInputsHasOneRightAnswer) {
  Chain chain(Tensor::from<float>({2}, {3, 1}));
  chain.add("floor", Unary{UnaryKind::Floor});
  EXPECT_NE(chain.check(chain.graph(), faulty_at("floor", [](std::span<float> values) { values[0] = 2; })).first_bad(),
            nullptr);
}

TEST(PlanCheck, ASumThatCancelsMayRoundAsItsTermsDo) {
  Chain chain(Tensor::from<float>({4}, {0.1F, 0.7F, -0.1F, -0.7F}));
  chain.add("sum", Reduce{});
  const auto off_by = [&](float error) {
    return chain.check(chain.graph(), faulty_at("sum", [=](std::span<float> sum) { sum[0] = error; }));
  };
  EXPECT_EQ(off_by(6e-8F).first_bad(), nullptr);
  EXPECT_NE(off_by(1e-4F).first_bad(), nullptr);
}

TEST(PlanCheck, AMaskInTheResultExcusesNoErrorBesideIt) {
  Chain chain(Tensor::from<float>({3}, {1, 2, -1e35F}));
  chain.add("scores", Softmax{.log = true});
  EXPECT_NE(chain.check(chain.graph(), faulty_at("scores", [](std::span<float> values) { values[0] = 7; })).first_bad(),
            nullptr);
}

TEST(PlanCheck, AJumpInsideOneStepMayFallEitherWayUnlessItsInputIsExact) {
  Graph graph;
  Builder build(graph);
  const ValueId x = graph.add_input({DType::Float32, Shape{3}});
  const ValueId y = build.unary(UnaryKind::Floor, build.binary(BinaryKind::Mul, x, build.scalar(DType::Float32, 10)));
  const Replay fused = {graph, {0, 1}, {{x, Tensor::from<float>({3}, {0.3F, 0.35F, 0.5F})}}};
  EXPECT_TRUE(fused.judge({y}, {Tensor::from<float>({3}, {2, 3, 5})}, {})[0].ok());
  EXPECT_FALSE(fused.judge({y}, {Tensor::from<float>({3}, {3, 2, 5})}, {})[0].ok());
  EXPECT_FALSE(fused.judge({y}, {Tensor::from<float>({3}, {3, 3, 4})}, {})[0].ok());
}

}  // namespace
}  // namespace plumb::test
