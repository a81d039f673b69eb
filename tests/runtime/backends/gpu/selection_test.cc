// TopK and GridSample.

#include "runtime/ops/selection.h"

#include "gpu_fixture.h"
#include "runtime/core/convert.h"
#include "runtime/ops/sampling.h"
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
