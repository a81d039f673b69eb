#include "runtime/ops/resize.h"

#include "runtime/ops/op_testing.h"
#include "runtime/ops/sampling.h"

namespace plumb::test {
namespace {

Tensors sized(const Tensor& x, const Ints& sizes) { return {x, {}, {}, ints(sizes)}; }

TEST(Resize, PlacesPixelsByEachConvention) {
  const auto linear = [](ResizeCoordinates coordinates) { return Resize{ResizeMode::Linear, coordinates}; };
  const Tensors inputs = sized(floats({0, 12}), {4});
  EXPECT_TRUE(gives(linear(ResizeCoordinates::HalfPixel), inputs, floats({0, 3, 9, 12})));
  EXPECT_TRUE(gives(linear(ResizeCoordinates::AlignCorners), inputs, floats({0, 4, 8, 12})));
  EXPECT_TRUE(gives(linear(ResizeCoordinates::Asymmetric), inputs, floats({0, 6, 12, 12})));
  EXPECT_TRUE(gives(linear(ResizeCoordinates::PytorchHalfPixel), sized(floats({0, 12}), {1}), floats({0})));
}

TEST(Resize, BreaksNearestTiesAsOnnxRuntimeDoes) {
  const auto nearest = [](ResizeRounding rounding) {
    return Resize{ResizeMode::Nearest, ResizeCoordinates::Asymmetric, rounding};
  };
  // Output 1 lies at 3.5, which float32 arithmetic makes 3.4999998.
  const Tensors inputs = sized(counting({14}), {4});
  EXPECT_TRUE(gives(nearest(ResizeRounding::HalfUp), inputs, floats({0, 4, 7, 11})));
  EXPECT_TRUE(gives(nearest(ResizeRounding::HalfDown), inputs, floats({0, 3, 7, 10})));
  EXPECT_EQ(run(Resize{}, {counting({10}), {}, floats({0.7})}).size(), 7);
}

TEST(Resize, FiltersWithCubicsAndAntialiasing) {
  EXPECT_TRUE(gives(Resize{ResizeMode::Cubic, ResizeCoordinates::AlignCorners}, sized(floats({0, 32, 0}), {5}),
                    floats({0, 19, 32, 19, 0})));
  EXPECT_TRUE(gives(Resize{.mode = ResizeMode::Linear, .antialias = true}, sized(floats({0, 8, 16, 24}), {2}),
                    floats({5, 19})));
}

TEST(Resize, ExtrapolatesOutsideTheCrop) {
  const Resize op{.mode = ResizeMode::Linear, .coordinates = ResizeCoordinates::TfCropAndResize, .extrapolation = -1};
  EXPECT_TRUE(gives(op, {floats({0, 8, 16}), floats({0.25, 1.25}), {}, ints({3})}, floats({4, 12, -1})));
}

TEST(Resize, KeepsTheAspectOfTheListedAxes) {
  const Tensors inputs = sized(counting({2, 4, 3}), {6, 6});
  EXPECT_EQ(run(Resize{.aspect = ResizeAspect::NotLarger, .axes = {0, 1}}, inputs).shape(), (Shape{3, 6, 3}));
  EXPECT_EQ(run(Resize{.aspect = ResizeAspect::NotSmaller, .axes = {0, 1}}, inputs).shape(), (Shape{6, 12, 3}));
}

TEST(Resize, IntegersSaturateOrStayExact) {
  EXPECT_TRUE(gives(Resize{ResizeMode::Cubic}, sized(ints({2}, {0, 255}, DType::UInt8), {4}),
                    ints({4}, {0, 58, 197, 255}, DType::UInt8)));
  EXPECT_TRUE(gives(Resize{}, sized(ints({INT64_MAX - 1}), {2}), ints({INT64_MAX - 1, INT64_MAX - 1})));
}

TEST(GridSample, PadsInEachMode) {
  const Tensors inputs = {floats({1, 1, 3}, {2, 4, 8}), floats({1, 3, 1}, {0.5, 1.5, -3})};
  const auto linear = [](GridPadding padding) { return GridSample{ResizeMode::Linear, padding, true}; };
  EXPECT_TRUE(gives(linear(GridPadding::Zeros), inputs, floats({1, 1, 3}, {6, 4, 0})));
  EXPECT_TRUE(gives(linear(GridPadding::Border), inputs, floats({1, 1, 3}, {6, 8, 2})));
  EXPECT_TRUE(gives(linear(GridPadding::Reflection), inputs, floats({1, 1, 3}, {6, 6, 8})));
}

TEST(GridSample, ReadsTheInnermostCoordinateFirstAndSurvivesWildOnes) {
  EXPECT_TRUE(gives(GridSample{ResizeMode::Nearest},
                    {counting({1, 1, 2, 2}), floats({1, 1, 3, 2}, {0.5, -0.5, inf, 0, nan, 1e30})},
                    floats({1, 1, 1, 3}, {1, 0, 0})));
}

TEST(RoiAlign, AveragesARampToItsValueAtEachBinsCentre) {
  const Tensors inputs = {counting({2, 1, 4, 4}), floats({1, 4}, {0, 1, 4, 3}), ints({1})};
  EXPECT_TRUE(gives(RoiAlign{1, 2}, inputs, floats({1, 1, 1, 2}, {22.5, 24.5})));
  EXPECT_TRUE(gives(RoiAlign{.width = 2, .maximum = true}, inputs, floats({1, 1, 1, 2}, {25, 27})));
}

}  // namespace
}  // namespace plumb::test
