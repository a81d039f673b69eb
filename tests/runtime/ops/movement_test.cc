#include "runtime/ops/movement.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/op_testing.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb::test {
namespace {

TEST(Reshape, KeepsZerosAndFillsMinusOne) {
  EXPECT_TRUE(gives(Reshape{}, {counting({2, 3, 4}), ints({0, -1})}, counting({2, 12})));
  EXPECT_TRUE(gives(Reshape{}, {counting({0, 3, 4}), ints({0, -1})}, counting({0, 12})));
  EXPECT_TRUE(gives(Reshape{true}, {counting({0, 3}), ints({5, 0})}, counting({5, 0})));
  EXPECT_TRUE(gives(Reshape{}, {counting({1, 1}), ints({})}, counting({})));
}

TEST(Reshape, RelativesKeepTheElements) {
  const Tensor x = counting({1, 3, 1, 2});
  EXPECT_TRUE(gives(Flatten{-1}, {x}, counting({3, 2})));
  EXPECT_TRUE(gives(Flatten{4}, {x}, counting({6, 1})));
  EXPECT_TRUE(gives(Squeeze{}, {x}, counting({3, 2})));
  EXPECT_TRUE(gives(Squeeze{}, {x, ints({-2})}, counting({1, 3, 2})));
  EXPECT_TRUE(gives(Unsqueeze{}, {counting({3, 2}), ints({-2, 0})}, x));
  EXPECT_TRUE(gives(ShapeOf{1, -1}, {x}, ints({3, 1})));
  EXPECT_TRUE(gives(ShapeOf{3, 1}, {x}, ints({})));
}

TEST(Transpose, MovesElementsOfEveryWidth) {
  for (const DType dtype : {DType::Int8, DType::Float16, DType::Float32, DType::UInt64}) {
    EXPECT_TRUE(gives(Transpose{}, {ints({2, 3}, {0, 1, 2, 3, 4, 5}, dtype)}, ints({3, 2}, {0, 3, 1, 4, 2, 5}, dtype)));
  }
  EXPECT_TRUE(gives(Transpose{{1, 2, 0}}, {counting({2, 2, 2})}, floats({2, 2, 2}, {0, 4, 1, 5, 2, 6, 3, 7})));
}

TEST(Slice, ClampsExtremeBoundsAndSteps) {
  const auto slice = [](int64_t start, int64_t end, int64_t step) {
    return Tensors{counting({5}), ints({start}), ints({end}), {}, ints({step})};
  };
  EXPECT_TRUE(gives(Slice{}, slice(1, INT64_MAX, 2), floats({1, 3})));
  EXPECT_TRUE(gives(Slice{}, slice(99, INT64_MIN, -3), floats({4, 1})));
  EXPECT_TRUE(gives(Slice{}, slice(-2, INT64_MIN, INT64_MIN), floats({3})));
  EXPECT_TRUE(gives(Slice{}, slice(0, 5, INT64_MAX), floats({0})));
  EXPECT_TRUE(gives(Slice{}, slice(3, 2, 1), counting({0})));
}

TEST(Split, IsUndoneByConcat) {
  const Tensor x = counting({2, 5, 3});
  const Tensors parts = Op(Split{1, 3}).evaluate(Tensors{x, ints({1, 0, 4})});
  EXPECT_TRUE(tensors_match(parts[0], floats({2, 1, 3}, {0, 1, 2, 15, 16, 17})));
  EXPECT_TRUE(gives(Concat{-2}, parts, x));
  EXPECT_EQ(Op(Split{1, 3}).evaluate(Tensors{x}).back().shape(), (Shape{2, 1, 3}));
}

TEST(Repeating, ExpandBroadcastsBothWaysAndTileRepeats) {
  EXPECT_TRUE(gives(Expand{}, {counting({2, 1}), ints({1, 1, 2})}, floats({1, 2, 2}, {0, 0, 1, 1})));
  EXPECT_TRUE(gives(Tile{}, {counting({2, 1}), ints({2, 2})}, floats({4, 2}, {0, 0, 1, 1, 0, 0, 1, 1})));
}

TEST(Pad, FillsInEachMode) {
  const Tensor x = floats({1, 2, 3});
  EXPECT_TRUE(gives(Pad{}, {x, ints({2, -1}), floats({9})}, floats({9, 9, 1, 2})));
  EXPECT_TRUE(gives(Pad{PadMode::Reflect}, {x, ints({3, 1})}, floats({2, 3, 2, 1, 2, 3, 2})));
  EXPECT_TRUE(gives(Pad{PadMode::Edge}, {x, ints({1, 2})}, floats({1, 1, 2, 3, 3, 3})));
  EXPECT_TRUE(gives(Pad{PadMode::Wrap}, {x, ints({-1, 3})}, floats({2, 3, 2, 3, 2})));
  EXPECT_TRUE(gives(Pad{}, {counting({1, 0}), ints({1, 1}), {}, ints({-1})}, floats({1, 2}, {0, 0})));
}

TEST(Gather, CountsNegativeIndicesFromTheEnd) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(gives(Gather{1}, {x, ints({}, {-1})}, floats({2, 5})));
  EXPECT_TRUE(gives(Gather{0}, {x, ints({1, 1}, {1}, DType::Int32)}, floats({1, 1, 3}, {3, 4, 5})));
  EXPECT_TRUE(gives(GatherElements{0}, {x, ints({1, 2}, {-1, 0})}, floats({1, 2}, {3, 1})));
  EXPECT_TRUE(gives(GatherNd{}, {x, ints({2, 2}, {1, 0, 0, -1})}, floats({3, 2})));
  EXPECT_TRUE(gives(GatherNd{1}, {x, ints({2, 1}, {2, 1})}, floats({2, 4})));
}

TEST(Scatter, AppliesRepeatedIndicesInOrder) {
  const Tensors inputs = {ints({10, 20}), ints({1, -1}), ints({3, 2})};
  EXPECT_TRUE(gives(ScatterElements{}, inputs, ints({10, 2})));
  EXPECT_TRUE(gives(ScatterElements{0, ScatterMode::Add}, inputs, ints({10, 25})));
  EXPECT_TRUE(gives(ScatterElements{0, ScatterMode::Mul}, inputs, ints({10, 120})));
  EXPECT_TRUE(tensors_match(inputs[0], ints({10, 20})));
  EXPECT_TRUE(
      gives(ScatterNd{ScatterMode::Max}, {counting({2, 2}), ints({1}), floats({9, 0})}, floats({2, 2}, {0, 1, 9, 3})));
}

TEST(TopK, PutsTheEarlierOfEqualElementsFirst) {
  const Tensors inputs = {floats({4, 1}, {-0.0, 5, 0, -2}), ints({3})};
  const Tensors largest = Op(TopK{0}).evaluate(inputs);
  EXPECT_TRUE(tensors_match(largest[0], floats({3, 1}, {5, 0, 0})));
  EXPECT_TRUE(tensors_match(largest[1], ints({3, 1}, {1, 0, 2})));
  EXPECT_TRUE(tensors_match(Op(TopK{0, false}).evaluate(inputs)[1], ints({3, 1}, {3, 0, 2})));
}

TEST(NonZero, ListsCoordinates) {
  EXPECT_TRUE(gives(NonZero{}, {floats({2, 2}, {0, nan, 1, -0.0})}, ints({2, 2}, {0, 1, 1, 0})));
  EXPECT_TRUE(gives(NonZero{}, {floats({}, {1})}, ints({0, 1}, {})));
}

TEST(Unique, SortsOrKeepsTheOrderOfAppearance) {
  const Tensors x = {ints({2, 4}, {2, 1, 2, 1, 7, 8, 7, 6})};
  EXPECT_TRUE(gives(Unique{1}, x, ints({2, 3}, {1, 1, 2, 6, 8, 7})));
  const Tensors out = Op(Unique{1, false}).evaluate(x);
  EXPECT_TRUE(tensors_match(out[1], ints({0, 1, 3})));
  EXPECT_TRUE(tensors_match(out[2], ints({0, 1, 0, 2})));
  EXPECT_TRUE(tensors_match(out[3], ints({2, 1, 1})));
}

TEST(Unique, TakesAllNansAsOneValueAndBothZerosAsAnother) {
  const Tensors out = Op(Unique{}).evaluate(Tensors{floats({6}, {nan, -0.0, 1, 0, -nan, -2})});
  EXPECT_TRUE(tensors_match(out[1], ints({5, 1, 2, 0})));
  EXPECT_TRUE(tensors_match(out[2], ints({3, 1, 2, 1, 3, 0})));
  EXPECT_TRUE(tensors_match(out[3], ints({1, 2, 1, 2})));
}

TEST(Unique, KeepsThousandsOfValuesApart) {
  // A prime, so that the steps visit every number below it once in each of the three rounds.
  constexpr int64_t count = 2003;
  Ints values(3 * count);
  for (int64_t i = 0; i < 3 * count; ++i) values[i] = i * 77 % count;
  const Tensor x = Tensor::from<int64_t>({3 * count}, values);
  const Tensors out = Op(Unique{}).evaluate(Tensors{x});
  EXPECT_TRUE(tensors_match(out[0], Tensor::from<int64_t>({count}, identity_permutation(count))));
  EXPECT_TRUE(tensors_match(out[2], x));
  EXPECT_TRUE(tensors_match(out[3], Tensor::from<int64_t>({count}, Ints(count, 3))));
}

TEST(NonMaxSuppression, DropsOverlapsAboveTheThreshold) {
  // The first two overlap by a half, and the second has its corners swapped.
  const Tensor boxes = floats({1, 3, 4}, {0, 0, 1, 1, 1, 2, 0, 0, 5, 5, 6, 6});
  const Tensor scores = floats({1, 1, 3}, {0.8, 0.9, 0.1});
  const Op op = NonMaxSuppression{};
  EXPECT_TRUE(gives(op, {boxes, scores, ints({9}), floats({0.4})}, ints({2, 3}, {0, 0, 1, 0, 0, 2})));
  EXPECT_TRUE(gives(op, {boxes, scores, ints({9}), floats({0.5}), floats({0.1})}, ints({2, 3}, {0, 0, 1, 0, 0, 0})));
  EXPECT_TRUE(gives(op, {boxes, scores}, ints({0, 3}, {})));
}

}  // namespace
}  // namespace plumb::test
