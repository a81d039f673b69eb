#include "runtime/plan/view.h"

#include "runtime/core/format.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

Ints offsets_of(const View& view) { return view.leading_offsets(view.rank()); }

/// A dense view after some transposes, slices and broadcasts.
View random_view(Rng& rng) {
  Shape shape(random_int(rng, 1, 4));
  for (int64_t& extent : shape) extent = random_int(rng, 1, 6);
  View view = View::dense({1, 0}, DType::Float32, shape);
  for (int64_t changes = random_int(rng, 0, 3); changes > 0; --changes) {
    const auto axis = static_cast<int>(random_int(rng, 0, view.rank() - 1));
    const int64_t extent = view.shape[axis];
    Ints order = identity_permutation(view.rank());
    std::swap(order[axis], order[random_int(rng, 0, view.rank() - 1)]);
    Shape wider = view.shape;
    wider[axis] = extent == 1 ? 4 : extent;
    const View choices[] = {view.permuted(order), view.broadcast(wider),
                            view.sliced(axis, 0, random_int(rng, 1, extent)), view.sliced(axis, extent - 1, extent, -1),
                            view.sliced(axis, 0, ceil_div(extent, 2), 2)};
    view = choices[random_int(rng, 0, 4)];
  }
  return view;
}

Shape random_factors(Rng& rng, int64_t size) {
  Shape shape(random_int(rng, size == 1 ? 0 : 1, 5), 1);
  for (int64_t prime = 2; size > 1; ++prime) {
    for (; size % prime == 0; size /= prime) shape[random_int(rng, 0, std::ssize(shape) - 1)] *= prime;
  }
  return shape;
}

/// If any strides give these offsets, they are those of the first step along each axis.
bool can_be_strided(const Ints& offsets, const Shape& shape) {
  View view = View::dense({}, DType::Float32, shape);
  for (int axis = 0; axis < view.rank(); ++axis) view.strides[axis] = shape[axis] > 1 ? offsets[view.strides[axis]] : 0;
  return offsets_of(view) == offsets;
}

TEST(Views, AReshapeKeepsTheElementsInOrderAndFailsOnlyIfNoStridesWouldDo) {
  Rng rng(1);
  int kept = 0;
  constexpr int cases = 5000;
  for (int i = 0; i < cases; ++i) {
    const View view = random_view(rng);
    const Shape to = random_factors(rng, view.size());
    SCOPED_TRACE(format("{} with strides {} to {}", view.shape, view.strides, to));
    const std::optional<View> reshaped = view.reshaped(to);
    ASSERT_EQ(reshaped.has_value(), can_be_strided(offsets_of(view), to));
    if (!reshaped) continue;
    ++kept;
    ASSERT_EQ(reshaped->shape, to);
    ASSERT_EQ(reshaped->start, view.start);
    ASSERT_EQ(offsets_of(*reshaped), offsets_of(view));
  }
  EXPECT_GT(kept, cases / 4);
  EXPECT_LT(kept, cases * 9 / 10);
}

TEST(Views, AreDenseExactlyIfTheirElementsAreConsecutive) {
  Rng rng(2);
  for (int i = 0; i < 2000; ++i) {
    const View view = random_view(rng);
    const bool consecutive = offsets_of(view) == identity_permutation(static_cast<int>(view.size()));
    ASSERT_EQ(view.fits(Fit::Dense), consecutive) << format("{} with strides {}", view.shape, view.strides);
  }
}

TEST(Views, AnEmptyOneTakesAnyEmptyShape) {
  const View empty = View::dense({}, DType::Int8, {3, 0, 2}).permuted({2, 0, 1});
  EXPECT_EQ(empty.reshaped({0, 7}).value().shape, (Shape{0, 7}));
}

}  // namespace
}  // namespace plumb::test
