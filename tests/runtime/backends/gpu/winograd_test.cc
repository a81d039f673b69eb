#include "gpu_fixture.h"
#include "runtime/core/convert.h"
#include "runtime/ops/convolution.h"
#include "support/integer_case.h"

namespace plumb::test {
namespace {

constexpr int64_t channels = 68;

ValueId add_layer(IntegerCase& test, ValueId x, const Tensor& filter, const Ints& pads = {1, 1}) {
  const Conv conv{{{1, 1}, {1, 1}, pads, {1, 0}}, 1, Layout::ChannelsLast};
  const ValueId bias =
      test.one_in(2) ? test.builder.constant(random_tensor(test.rng, {filter.dim(0)}, filter.dtype())) : no_value;
  return test.builder.add(conv, {x, test.builder.constant(filter), bias});
}

}  // namespace

TEST_P(Gpu, WinogradMatchesThePlainSums) {
  for (uint64_t seed = 0; seed < seeds(6); ++seed) {
    IntegerCase test(seed);
    const DType dtype = seed % 3 == 2 ? DType::Float16 : DType::Float32;
    const int64_t outputs = test.among({64, 72, 100});
    const ValueId x = test.builder.unary(
        UnaryKind::Neg,
        test.input(random_tensor(test.rng, {2, test.pick(12, 15), test.pick(12, 15), channels}, dtype)));
    ValueId y = add_layer(test, x, random_tensor(test.rng, {outputs, channels, 3, 3}, dtype),
                          {test.pick(0, 2), test.pick(0, 2)});
    if (seed % 2 == 0) {
      const ValueId residual = test.input(random_tensor(test.rng, *test.graph.type(y).shape, dtype));
      y = test.builder.unary(UnaryKind::Relu, test.builder.binary(BinaryKind::Add, y, residual));
    }
    test.graph.add_output(y);
    pose_.facts.features.matrix_side = 0;
    pose_.kernels.clear();
    const bool in_halves = seed % 3 == 1;
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, seed % 3 == 0 ? 1e-5 : 5e-3,
                                  {.half_storage = in_halves, .poison = true}))
        << seed;
    EXPECT_TRUE(pose_.kernels.contains("winograd")) << seed;
  }
}

TEST_P(Gpu, WinogradKeepsOutliersAndInfinitiesInTheirWindows) {
  for (const float odd : {1e30F, INFINITY, -INFINITY, NAN}) {
    IntegerCase test(0);
    Tensor image = random_tensor(test.rng, {1, 16, 16, channels});
    for (const int64_t pixel : {0, 37, 106, 182}) image.values<float>()[pixel * channels + pixel % 7] = odd;
    test.graph.add_output(add_layer(test, test.input(image), random_tensor(test.rng, {64, channels, 3, 3})));
    const Tensor expected = interpret(test.graph, test.inputs)[0];
    Executor executor = executor_for(test.graph);
    const Tensor got = run_on(executor, test.inputs)[0];
    int64_t wrong = 0;
    for (int64_t i = 0; i < got.size(); ++i) {
      const float a = got.values<float>()[i];
      const float b = expected.values<float>()[i];
      // Within a window of the outlier, its own size sets the rounding.
      const float allowed = std::abs(b) > 1e10F ? 1e25F : 1e-4F;
      wrong += a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= allowed ? 0 : 1;
    }
    EXPECT_EQ(wrong, 0) << odd;
  }
  EXPECT_TRUE(pose_.kernels.contains("winograd"));
}

TEST_P(Gpu, WinogradLeavesFiltersThatMaskOrHaveOneSign) {
  Tensor masked = random_tensor(rng_, {64, channels, 3, 3});
  for (int64_t i = 0; i < channels; ++i) masked.values<float>()[i * 9 + 8] = 0;
  for (const Tensor& filter : {masked, random_tensor(rng_, masked.shape(), DType::Float32, 0, 1)}) {
    IntegerCase test(0);
    test.graph.add_output(add_layer(test, test.input(random_tensor(test.rng, {1, 16, 16, channels})), filter));
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 1e-5));
  }
  EXPECT_FALSE(pose_.kernels.contains("winograd"));
}

}  // namespace plumb::test
