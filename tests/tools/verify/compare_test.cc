#include "tools/verify/compare.h"

#include <cmath>
#include <limits>

#include "support/tensors.h"

namespace plumb::test {
namespace {

Tensor floats(const std::vector<float>& values) { return Tensor::from({std::ssize(values)}, values); }

TEST(Compare, MeasuresAgainstTheLargestMagnitude) {
  EXPECT_TRUE(compare(floats({100, 0.005F}), floats({100, 0})).ok());
  const Difference difference = compare(floats({100, 0.5F}), floats({100, 0}));
  EXPECT_EQ(difference.wrong, 1);
  EXPECT_DOUBLE_EQ(difference.error, 0.005);
  EXPECT_NE(difference.detail.find("at [1], is 0.5 instead of 0"), std::string::npos);
}

TEST(Compare, AMaskExcusesNothing) {
  constexpr float mask = std::numeric_limits<float>::lowest();
  EXPECT_FALSE(compare(floats({mask, 2}), floats({mask, 1})).ok());
}

TEST(Compare, NanAndInfinityMustBeInTheSamePlaces) {
  EXPECT_TRUE(compare(floats({NAN, INFINITY, 1}), floats({NAN, INFINITY, 1})).ok());
  EXPECT_EQ(compare(floats({NAN, 1, INFINITY, -INFINITY}), floats({1, NAN, 1, INFINITY})).wrong, 4);
}

TEST(Compare, IntegersShapesAndTypesAreExact) {
  constexpr int64_t large = int64_t{1} << 60;
  EXPECT_FALSE(compare(Tensor::scalar(large + 1), Tensor::scalar(large)).ok());
  EXPECT_FALSE(compare(floats({1}), Tensor::scalar(1.0F)).ok());
  EXPECT_FALSE(compare(floats({}), floats({1})).ok());
  EXPECT_FALSE(compare(Tensor::scalar(1.0), Tensor::scalar(1.0F)).ok());
}

TEST(Compare, AVariantExcusesOnlyTheElementsThatItMoves) {
  Variants variants(floats({1, 1}));
  variants.add(floats({2, 1}));
  EXPECT_TRUE(variants.compare(floats({2, 1}), 0).ok());
  EXPECT_FALSE(variants.compare(floats({1, 2}), 0).ok());
}

}  // namespace
}  // namespace plumb::test
