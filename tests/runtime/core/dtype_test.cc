#include "runtime/core/dtype.h"

#include <cmath>

#include "runtime/core/convert.h"
#include "support/tensors.h"

namespace plumb::test {

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    Half half;
    half.bits = static_cast<uint16_t>(bits);
    const auto value = static_cast<float>(half);
    if (std::isnan(value)) continue;
    ASSERT_EQ(Half(value).bits, bits);
  }
}

TEST(Half, RoundsToTheNearestEven) {
  EXPECT_EQ(static_cast<float>(Half(2049.0)), 2048);
  EXPECT_EQ(static_cast<float>(Half(2051.0)), 2052);
  EXPECT_EQ(static_cast<float>(Half(65519.0)), 65504);
  EXPECT_EQ(static_cast<float>(Half(65520.0)), INFINITY);
  EXPECT_EQ(Half(0x1p-25).bits, 0);
  EXPECT_EQ(Half(0x1.01p-25).bits, 1);
  EXPECT_EQ(static_cast<float>(BFloat16(257.0)), 256);
}

TEST(Convert, FloatsTruncateAndLargeIntegersStayExact) {
  EXPECT_EQ(to_ints(Tensor::from<float>({3}, {-1.9F, 2.9F, NAN})), (std::vector<int64_t>{-1, 2, 0}));
  const int64_t large = (int64_t{1} << 60) + 1;
  EXPECT_EQ(convert(Tensor::scalar(large), DType::UInt64).values<uint64_t>()[0], large);
}

TEST(Tensor, RefusesAbsurdSizesBeforeAllocating) {
  EXPECT_TRUE(fails_with([] { Tensor::zeros(DType::Float32, {1 << 30, 1 << 30, 1 << 30}); }, "past the limit"));
  EXPECT_TRUE(fails_with([] { Tensor::zeros(DType::Float32, {-1}); }, "negative"));
  EXPECT_TRUE(fails_with([] { Tensor::scalar(1.0F).values<int32_t>(); }, "not int32"));
}

}  // namespace plumb::test
