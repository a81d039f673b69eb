// Errors that are small beside a tensor's largest value, and wrong all the same.

#include <cmath>

#include "plan_harness.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/pool.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

Tensor filled(const Shape& shape, float value) {
  return Tensor::from(shape, std::vector<float>(element_count(shape), value));
}

/// The verdict on a chain whose node "layer" adds `error` to element `at`.
Verdict verdict_with(const Chain& chain, size_t at, float error) {
  const BackendReport report =
      chain.check(chain.graph(), faulty_at("layer", [=](std::span<float> values) { values[at] += error; }));
  return report.first_bad() != nullptr ? report.first_bad()->verdict : Verdict::Right;
}

Chain convolution_of(const Tensor& input, const Tensor& filter) {
  Chain chain(input);
  chain.add("layer", Conv{Window::dense(1)}, {filter});
  return chain;
}

TEST(Bounds, AnOutlierExcusesErrorsOnlyInItsOwnWindows) {
  Rng rng(1);
  Tensor input = random_tensor(rng, {1, 4, 12});
  input.values<float>()[0] = 1e6F;
  const Chain chain = convolution_of(input, random_tensor(rng, {1, 4, 3}, DType::Float32, 0.5, 1));
  EXPECT_EQ(verdict_with(chain, 0, 0.05F), Verdict::Right);
  EXPECT_EQ(verdict_with(chain, 1, 0.05F), Verdict::WrongKernel);
  EXPECT_EQ(verdict_with(chain, 1, 1e-6F), Verdict::Right);
}

TEST(Bounds, AMaskedTapExcusesNothing) {
  const Chain chain =
      convolution_of(Tensor::from<float>({1, 1, 4}, {1, 2, 1e6, 1}), Tensor::from<float>({1, 1, 3}, {0.3F, 0.7F, 0}));
  EXPECT_EQ(verdict_with(chain, 0, 0.05F), Verdict::WrongKernel);
}

TEST(Bounds, SilenceStaysSilent) {
  const Chain chain = convolution_of(Tensor::from<float>({1, 1, 5}, {0, 0, 0, 3, 2}), filled({1, 1, 3}, 0.3F));
  EXPECT_EQ(verdict_with(chain, 0, 1e-8F), Verdict::WrongKernel);
  EXPECT_EQ(verdict_with(chain, 0, -1e-8F), Verdict::WrongKernel);
}

TEST(Bounds, AnExactMeanMustStayExactOnlyBeforeAJump) {
  Chain chain(filled({1, 1, 11, 11}, 1));
  chain.add("layer", Pool{PoolKind::Average, {11, 11}, Window::dense(2)});
  EXPECT_EQ(verdict_with(chain, 0, -6e-8F), Verdict::Right);
  chain.add("full", Binary{BinaryKind::Equal}, {Tensor::scalar(1.0F)});
  EXPECT_EQ(verdict_with(chain, 0, -6e-8F), Verdict::WrongKernel);
}

TEST(Bounds, ADivisorFoldedBeforeAFloorIsAWrongGraph) {
  const auto eroded = [](float weight, float divisor) {
    Chain chain = convolution_of(filled({1, 1, 49}, 1), filled({1, 1, 49}, weight));
    chain.add("mean", Binary{BinaryKind::Div}, {Tensor::scalar(divisor)});
    chain.add("floor", Unary{UnaryKind::Floor});
    return chain;
  };
  const BackendReport report =
      eroded(1, 49).check(eroded(1, std::nextafter(49.0F, 50.0F)).graph(), make_reference_backend());
  ASSERT_NE(report.first_bad(), nullptr);
  EXPECT_EQ(report.first_bad()->verdict, Verdict::WrongGraph);
  EXPECT_EQ(report.first_bad()->label.tensor, "mean_out");
}

TEST(Bounds, ALargeMeanFoldedIntoABiasIsAWrongGraph) {
  Rng rng(2);
  const Tensor input = random_tensor(rng, {16, 1}, DType::Float32, 122.39, 122.41);
  Chain source(input);
  source.add("center", Binary{BinaryKind::Sub}, {Tensor::scalar(122.4F)});
  source.add("layer", MatMul{}, {filled({1, 1}, 333.3F)});
  Chain folded(input);
  folded.add("layer", MatMul{}, {filled({1, 1}, 333.3F), filled({1}, -122.4F * 333.3F)});
  const BackendReport report = source.check(folded.graph(), make_reference_backend());
  ASSERT_NE(report.first_bad(), nullptr);
  EXPECT_EQ(report.first_bad()->verdict, Verdict::WrongGraph);
}

}  // namespace
}  // namespace plumb::test
