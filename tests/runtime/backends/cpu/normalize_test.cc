#include "runtime/ops/normalize.h"

#include "net.h"
#include "runtime/ops/reduce.h"

namespace plumb::test {
namespace {

ValueId channels_first(Net& net) { return net.build().transpose(net.x, {0, 3, 1, 2}); }
ValueId channels_last(Net& net, ValueId image) { return net.build().transpose(image, {0, 2, 3, 1}); }

}  // namespace

TEST(CpuImageNorm, InstanceNormsTakeInWhatFollowsPerChannel) {
  for (const Shape& input : {Shape{1, 41, 37, 19}, Shape{3, 5, 4, 8}, Shape{2, 16, 32, 70}}) {
    Net net(1, input);
    const Shape per_channel{input.back(), 1, 1};
    ValueId y =
        net.build().add(Norm{{2, 3}}, {channels_first(net), net.weights(per_channel), net.weights(per_channel)});
    y = net.binary(BinaryKind::Mul, net.weights({input[0], input.back(), 1, 1}), y);
    y = net.unary(UnaryKind::Silu, net.binary(BinaryKind::Add, y, net.weights({})));
    EXPECT_EQ(net.finish(channels_last(net, y)), Names{"image_norm"});
  }
}

TEST(CpuImageNorm, WhatVariesOverPixelsStaysOutside) {
  Net after(2, {2, 9, 9, 9});
  const ValueId y = after.build().add(Norm{{1, 2}}, {after.x});
  EXPECT_EQ(after.finish(after.binary(BinaryKind::Mul, y, after.weights({9, 1}))),
            (Names{"image_norm", "elementwise"}));

  Net inside(3, {2, 9, 9, 9});
  EXPECT_EQ(inside.finish(inside.build().add(Norm{{1, 2}}, {inside.x, inside.weights({9, 1})})), Names{"norm"});
}

TEST(CpuImageNorm, GroupNormsNeedNoCopyInEitherSpelling) {
  for (const int64_t groups : {1, 4, 24}) {
    for (const bool flat : {true, false}) {
      Net net(groups, {2, 19, 23, 24});
      Builder build = net.build();
      const ValueId grouped = build.reshape(channels_first(net), flat ? Ints{2, groups, -1} : Ints{2, groups, -1, 437});
      const ValueId scale = net.weights(flat ? Shape{groups, 1} : Shape{groups, 24 / groups, 1});
      const ValueId y = build.reshape(build.add(Norm{flat ? Ints{2} : Ints{2, 3}}, {grouped, scale}), {2, 24, 19, 23});
      EXPECT_EQ(net.finish(channels_last(net, net.binary(BinaryKind::Add, y, net.weights({24, 1, 1})))),
                Names{"image_norm"});
    }
  }
}

TEST(CpuImageNorm, GroupsThatCutThroughChannelsAreNotTakenForAGroupNorm) {
  Net net(4, {1, 6, 5, 9});
  Builder build = net.build();
  const ValueId y = build.add(Norm{{2}}, {build.reshape(channels_first(net), {1, 2, -1})});
  const Names used = net.finish(build.reshape(y, {1, 9, 6, 5}));
  EXPECT_EQ(std::count(used.begin(), used.end(), "image_norm"), 0);
}

TEST(CpuImageNorm, ALargeMeanDoesNotCancelTheVariance) {
  Net net(5, {1, 50, 50, 8});
  for (float& value : net.input().values<float>()) value += 30;
  EXPECT_EQ(net.finish(net.build().add(Norm{{1, 2}}, {net.x})), Names{"image_norm"});
}

TEST(CpuSoftmax, ShortAndStridedLinesMatchWithMasks) {
  for (const Shape& input : {Shape{2, 301, 2}, Shape{3, 16, 277}, Shape{17, 5, 16}, Shape{1, 90, 67}}) {
    for (int64_t axis = 0; axis < 3; ++axis) {
      Net net(axis, input);
      const std::span<float> values = net.input().values<float>();
      for (size_t i = 0; i < values.size(); ++i) values[i] = i % 11 == 0 ? -INFINITY : 60 * values[i];
      EXPECT_EQ(net.finish(net.build().add(Softmax{axis}, {net.x})).front(), "softmax");
    }
  }
}

TEST(CpuSearch, TiesInfinitiesAndNaNsGiveTheReferencesPositions) {
  Rng rng(6);
  const float few[] = {-INFINITY, -1, -0.0F, 0, 1, INFINITY, NAN};
  for (uint64_t seed = 0; seed < 120; ++seed) {
    Net net(seed, {random_int(rng, 1, 3), random_int(rng, 1, 40), random_int(rng, 1, 70)});
    const int64_t first = random_int(rng, 0, 6);
    const int64_t last = random_int(rng, first, 6);
    for (float& value : net.input().values<float>()) value = few[random_int(rng, first, last)];
    net.finish(net.build().add(ArgReduce{random_int(rng, 0, 2), seed % 2 == 0, seed % 4 < 2, seed % 8 < 4}, {net.x}));
    ASSERT_FALSE(HasFailure()) << seed;
  }
}

}  // namespace plumb::test
