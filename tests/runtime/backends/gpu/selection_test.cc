// TopK, non-maximum suppression and GridSample.

#include "runtime/ops/selection.h"

#include "gpu_fixture.h"
#include "runtime/core/convert.h"
#include "runtime/ops/sampling.h"
#include "runtime/ops/suppression.h"
#include "support/integer_case.h"

namespace plumb::test {

TEST_P(Gpu, TopKTakesTheEarlierOfEqualElements) {
  for (const DType dtype : {DType::Float32, DType::Float16, DType::Int8, DType::UInt32}) {
    IntegerCase test(0);
    Tensor numbers =
        convert(random_tensor(rng_, {2, 333, 3}, DType::Int32, dtype == DType::UInt32 ? 0 : -40, 40), dtype);
    if (dtype == DType::Float32)
      std::ranges::copy(std::array{NAN, -0.0F, INFINITY, -NAN, -INFINITY}, &numbers.values<float>()[90]);
    const ValueId x = test.input(numbers);
    for (const auto& [axis, k] : {std::pair(1, 1), {1, 70}, {1, 333}, {0, 2}, {-1, 2}}) {
      for (const bool largest : {false, true}) {
        for (const ValueId result : test.graph.add_node(TopK{axis, largest}, {x, test.builder.ints({k})}))
          test.graph.add_output(result);
      }
    }
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0));
  }
}

TEST_P(Gpu, SuppressionKeepsTheReferencesBoxes) {
  for (uint64_t seed = 0; seed < seeds(16); ++seed) {
    IntegerCase test(seed);
    const int64_t count = test.among({1, 7, 64, 200});
    // Whole numbers make ties of scores, and overlaps right at the threshold.
    const auto numbers = [&](const Shape& shape) {
      Tensor made = seed % 4 == 3 ? random_tensor(test.rng, shape, DType::Float32, -2, 6)
                                  : convert(random_tensor(test.rng, shape, DType::Int32, -2, 6), DType::Float32);
      made.values<float>()[test.pick(0, made.size() - 1)] = std::array{NAN, INFINITY, -INFINITY}[seed % 3];
      return test.builder.unary(UnaryKind::Neg, test.input(made));
    };
    const ValueIds operands = {numbers({2, count, 4}), numbers({2, 3, count}),
                               test.builder.ints({test.among({1, 9, INT64_MAX})}),
                               test.builder.constant(Tensor::scalar(std::array{0.0F, 0.5F, 1.0F / 3}[test.pick(0, 2)])),
                               test.one_in(3) ? no_value : test.builder.constant(Tensor::scalar(-3.0F))};
    test.graph.add_output(test.builder.add(NonMaxSuppression{test.one_in(3)}, operands));
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0, {.half_storage = seed % 2 == 1, .poison = true})) << seed;
  }
  EXPECT_TRUE(pose_.kernels.contains("suppression"));
}

TEST_P(Gpu, ASuppressionThatCouldTakeTooLongRunsOnTheHost) {
  IntegerCase test(0);
  const ValueIds operands = {test.input(random_tensor(rng_, {1, 3000, 4})),
                             test.input(random_tensor(rng_, {1, 1, 3000})), test.builder.ints({3000})};
  test.graph.add_output(test.builder.add(NonMaxSuppression{}, operands));
  Executor executor = executor_for(test.graph);
  EXPECT_TRUE(tensors_match(run_on(executor, test.inputs)[0], interpret(test.graph, test.inputs)[0]));
  EXPECT_EQ(executor.placement().fallbacks.size(), 1);
}

TEST_P(Gpu, GridsAreSampledInEveryMode) {
  IntegerCase test(0);
  Tensor points = random_tensor(rng_, {2, 5, 7, 2}, DType::Float32, -3.5, 3.5);
  // Corners, and ties between two pixels.
  std::ranges::copy(std::array{-1.0F, 1.0F, 0.0F, 0.0F, 0.5F, -0.5F}, points.values<float>().begin());
  const ValueId grid = test.input(points);
  const ValueIds images = {test.input(random_tensor(rng_, {2, 5, 1, 6})),
                           test.builder.transpose(test.input(random_tensor(rng_, {2, 4, 7, 8})), {0, 3, 1, 2})};
  for (int choice = 0; choice < 18; ++choice) {
    const GridSample op{static_cast<ResizeMode>(choice % 3), static_cast<GridPadding>(choice / 3 % 3), choice >= 9};
    for (const ValueId x : images) test.graph.add_output(test.builder.add(op, {x, grid}));
  }
  EXPECT_TRUE(matches_reference(test.graph, test.inputs, 1e-5));
}

}  // namespace plumb::test
