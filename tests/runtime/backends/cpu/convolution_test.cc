#include "net.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"

namespace plumb::test {

TEST(CpuWinograd, KeptAndStreamedFiltersMatchWithEveryEpilogue) {
  struct Size {
    Shape input;
    int64_t outputs;
  };
  const Size sizes[] = {{{1, 37, 41, 19}, 19}, {{2, 13, 9, 40}, 40}, {{1, 14, 11, 133}, 133},
                        {{1, 6, 6, 150}, 150}, {{1, 5, 6, 64}, 64},  {{1, 35, 29, 130}, 130}};
  uint64_t seed = 0;
  for (const Size& size : sizes) {
    Net net(++seed, size.input);
    ValueId y = net.conv(net.x, size.outputs, 3);
    y = seed % 2 == 0 ? net.unary(UnaryKind::Relu, net.binary(BinaryKind::Add, y, net.x))
                      : net.binary(BinaryKind::Add, net.unary(UnaryKind::Silu, y), net.x);
    EXPECT_EQ(net.finish(y), Names{"winograd"}) << seed;
  }
}

TEST(CpuWinograd, GroupsMatchWhetherOrNotTheyFillPanels) {
  uint64_t seed = 0;
  for (const auto& [input, groups] :
       {std::pair{Shape{2, 29, 37, 48}, 3}, {{1, 15, 16, 120}, 5}, {{1, 12, 15, 192}, 2}}) {
    Net net(++seed, input);
    const ValueId y = net.unary(UnaryKind::Silu, net.conv(net.x, input.back(), 3, 1, groups));
    EXPECT_EQ(net.finish(net.binary(BinaryKind::Add, y, net.x)), Names{"winograd"}) << seed;
  }
}

TEST(CpuLineWinograd, AnyRankKernelAndDilationMatchesWithEveryEpilogue) {
  Rng rng(2);
  int taken = 0;
  for (uint64_t seed = 0; seed < 48; ++seed) {
    const auto rank = static_cast<int>(1 + seed % 3);
    Shape input{random_int(rng, 1, 2)};
    Shape filter{random_int(rng, 25, 50), random_int(rng, 16, rank == 1 ? 140 : 30)};
    Window window = Window::dense(rank);
    for (int axis = 0; axis < rank; ++axis) {
      const bool last = axis == rank - 1;
      input.push_back(last ? random_int(rng, 40, 60) * (rank == 1 ? 3 : 1) : random_int(rng, 3, 4));
      filter.push_back(last ? random_int(rng, 3, 11) : random_int(rng, 1, 2));
      window.strides[axis] = last ? 1 : random_int(rng, 1, 2);
      window.dilations[axis] = random_int(rng, 1, last ? 3 : 2);
      // More would make the layer causal.
      const int64_t most_padding = last ? (filter.back() - 1) * window.dilations[axis] - 1 : 1;
      window.pads_begin[axis] = random_int(rng, 0, most_padding);
      window.pads_end[axis] = random_int(rng, 0, most_padding);
    }
    input.push_back(filter[1]);
    Net net(seed, input);
    const ValueId weights = net.weights(filter, std::sqrt(100.0 / static_cast<double>(element_count(filter))));
    const ValueId y =
        net.build().add(Conv{window, 1, Layout::ChannelsLast}, {net.x, weights, net.weights({filter[0]})});
    const ValueId residual = net.weights(net.shape(y));
    const Names used = net.finish(seed % 2 == 0 ? net.unary(UnaryKind::Relu, net.binary(BinaryKind::Add, y, residual))
                                                : net.binary(BinaryKind::Add, net.unary(UnaryKind::Silu, y), residual));
    taken += used == Names{"line_winograd"} ? 1 : 0;
    ASSERT_FALSE(HasFailure()) << seed;
  }
  EXPECT_GE(taken, 24);
}

TEST(CpuVolumeWindow, PoolsAndDepthwiseConvolutionsMatch) {
  Rng rng(4);
  for (uint64_t seed = 0; seed < 80; ++seed) {
    const int64_t channels = random_int(rng, 2, 40);
    Net net(seed, {2, random_int(rng, 5, 7), random_int(rng, 5, 12), random_int(rng, 5, 17), channels});
    const auto three = [&](int64_t low, int64_t high) {
      return Ints{random_int(rng, low, high), random_int(rng, low, high), random_int(rng, low, high)};
    };
    const Ints kernel = three(2, 3);
    Window window{three(1, 2), three(1, 2), three(0, 1), three(0, 1)};
    if (seed % 4 == 0) {
      const int64_t outputs = channels * random_int(rng, 1, 2);
      const ValueId filter = net.weights({outputs, 1, kernel[0], kernel[1], kernel[2]});
      const Conv conv{window, channels, Layout::ChannelsLast};
      const ValueId y = net.build().add(conv, {net.x, filter, net.weights({outputs})});
      EXPECT_EQ(net.finish(net.unary(UnaryKind::Relu, y)), Names{"depthwise"}) << seed;
      continue;
    }
    window.ceil_mode = random_int(rng, 0, 1) == 1;
    const Pool pool{seed % 4 == 1 ? PoolKind::Max : PoolKind::Average, kernel, window, Layout::ChannelsLast,
                    seed % 4 == 2};
    EXPECT_EQ(net.finish(net.unary(UnaryKind::Tanh, net.build().add(pool, {net.x}))), Names{"pool"}) << seed;
  }
}

TEST(CpuWindowBlock, AnAverageOfPaddingAloneIsZero) {
  Net net(1, {1, 3, 1, 9});
  const Pool pool{PoolKind::Average, {1, 2}, {{1, 1}, {1, 2}, {0, 1}, {0, 1}}, Layout::ChannelsLast};
  EXPECT_EQ(net.finish(net.build().add(pool, {net.x})), Names{"pool"});
}

TEST(CpuWindowBlock, InvertedResidualsRunDepthFirst) {
  Net large(1, {1, 45, 38, 12});
  const ValueId expanded = large.unary(UnaryKind::Relu, large.conv(large.x, 70, 1));
  const ValueId projected = large.conv(large.unary(UnaryKind::Silu, large.depthwise(expanded, 5)), 12, 1);
  EXPECT_EQ(large.finish(large.binary(BinaryKind::Add, projected, large.x)), Names{"pointwise+depthwise+pointwise"});

  Net heavy(2, {2, 9, 10, 100});
  EXPECT_EQ(heavy.finish(heavy.conv(heavy.depthwise(heavy.conv(heavy.x, 410, 1), 3, 2), 90, 1)),
            (Names{"pointwise+depthwise", "pointwise"}));
}

TEST(CpuWindowBlock, SqueezeAndExciteFoldsIntoItsNeighbours) {
  for (const Shape& input : {Shape{1, 61, 30, 8}, Shape{3, 7, 7, 20}}) {
    Net net(3, input);
    const ValueId features = net.depthwise(net.conv(net.x, 52, 1), 3);
    const ValueId mean = net.build().add(Reduce{ReduceKind::Mean}, {features, net.build().ints({1, 2})});
    const ValueId gate = net.unary(UnaryKind::Sigmoid, net.conv(mean, 52, 1));
    EXPECT_EQ(net.finish(net.conv(net.binary(BinaryKind::Mul, gate, features), 24, 1)),
              (Names{"pointwise+depthwise+mean", "pointwise", "scale+pointwise"}));
  }
}

TEST(CpuWindowBlock, AStemFeedsItsPoolingFromPlanes) {
  Net net(4, {1, 3, 67, 59});
  const ValueId stem = net.conv(net.build().transpose(net.x, {0, 2, 3, 1}), 24, 7, 2);
  const Pool pool{PoolKind::Max, {3, 3}, {{2, 2}, {1, 1}, {1, 1}, {1, 1}}, Layout::ChannelsLast};
  EXPECT_EQ(net.finish(net.build().add(pool, {stem})), Names{"conv+pool"});
}

TEST(CpuWindowBlock, DepthwiseKernelsMatchAtEveryWidth) {
  Rng rng(5);
  for (uint64_t seed = 0; seed < 120; ++seed) {
    Net net(seed, {1, random_int(rng, 1, 9), random_int(rng, 1, 35), random_int(rng, 2, 40)});
    const int64_t kernel = 1 + 2 * random_int(rng, 1, 4);
    const int64_t stride = random_int(rng, 1, 2);
    EXPECT_EQ(net.finish(net.depthwise(net.x, kernel, stride, random_int(rng, 1, 3))), Names{"depthwise"}) << seed;
  }
}

TEST(CpuConvTranspose, DepthwisePhasesMatch) {
  Rng rng(8);
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const int64_t channels = random_int(rng, 2, 40);
    Net net(seed, {2, random_int(rng, 3, 9), random_int(rng, 3, 20), channels});
    const Window window{{random_int(rng, 1, 3), 2}, {1, random_int(rng, 1, 3)}, {1, 0}, {0, 1}};
    const ValueId filter = net.weights({channels, 1, random_int(rng, 1, 4), random_int(rng, 2, 6)});
    const ConvTranspose up{window, channels, Layout::ChannelsLast};
    EXPECT_EQ(net.finish(net.build().add(up, {net.x, filter, net.weights({channels})})), Names{"conv_transpose"})
        << seed;
  }
}

TEST(CpuConvTranspose, FewOutputsMatch) {
  Rng rng(10);
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const auto number = [&](int64_t most) { return random_int(rng, 1, most); };
    const int64_t inputs = 4 + number(30);
    const int64_t outputs = number(3);
    Net net(seed, {number(2), 3 + number(6), 3 + number(20), inputs});
    const Window window{{number(3), number(3)}, {number(2), number(3)}, {number(2) - 1, number(3) - 1}, {0, 1}};
    const ValueId filter = net.weights({inputs, outputs, number(4), number(5)});
    const ValueId bias = seed % 2 == 0 ? net.weights({outputs}) : no_value;
    const ConvTranspose up{window, 1, Layout::ChannelsLast};
    EXPECT_EQ(net.finish(net.build().add(up, {net.x, filter, bias})), Names{"conv_transpose"}) << seed;
  }
}

TEST(CpuWindow, DepthwiseConvolutionsOfFewPlanesMatch) {
  for (const int64_t channels : {2, 3, 4}) {
    Net net(channels, {2, channels, 11, 37});
    net.finish(net.depthwise(net.build().transpose(net.x, {0, 2, 3, 1}), 3, channels % 2 + 1));
  }
}

TEST(CpuProduct, EveryTileShapeMatches) {
  for (int64_t rows = 1; rows <= 17; ++rows) {
    for (const int64_t columns : {1, 8, 13, 16, 23, 32, 47, 64, 75, 130}) {
      // One run, runs of four, and single elements.
      for (const int64_t inputs : {7, 4, 3}) {
        Net net(rows, {1, 2, 2 * rows, inputs});
        net.finish(net.conv(net.x, columns, inputs == 7 ? 1 : 3, 2));
        ASSERT_FALSE(HasFailure()) << rows << " x " << columns;
      }
    }
  }
}

TEST(CpuProduct, VeryFewOutputsMatchWithEveryEpilogue) {
  Rng rng(9);
  for (uint64_t seed = 0; seed < 36; ++seed) {
    Net net(seed, {2, random_int(rng, 5, 12), random_int(rng, 5, 21), random_int(rng, 17, 70)});
    const int64_t outputs = random_int(rng, 1, 4);
    const int64_t stride = random_int(rng, 1, 2);
    const ValueId residual = net.conv(net.x, outputs, 1, stride);
    const ValueId y = net.conv(net.x, outputs, 1 + 2 * random_int(rng, 0, 2), stride, 1, random_int(rng, 1, 2));
    net.finish(seed % 2 == 0 ? net.unary(UnaryKind::Relu, net.binary(BinaryKind::Add, y, residual))
                             : net.binary(BinaryKind::Add, net.unary(UnaryKind::Tanh, y), residual));
    ASSERT_FALSE(HasFailure()) << seed;
  }
}

TEST(CpuViews, ConcatAndSplitMoveNothing) {
  Net net(6, {1, 9, 9, 22});
  const ValueIds halves = net.build().add_node(Split{3, 2}, {net.x});
  const ValueId a = net.conv(halves[0], 13, 1);
  const ValueId b = net.conv(halves[1], 9, 1);
  const ValueId c = net.conv(net.build().concat({a, b}, 3), 5, 1);
  EXPECT_EQ(net.finish(net.build().concat({a, b, c}, 3)), Names(3, "pointwise"));
}

TEST(CpuViews, AChannelShuffleIsOnePassWithItsConcat) {
  Net net(7, {2, 5, 6, 29});
  Builder build = net.build();
  const ValueId halves = build.reshape(build.concat({net.x, net.conv(net.x, 29, 1)}, 3), {2, 5, 6, 2, 29});
  EXPECT_EQ(net.finish(build.reshape(build.transpose(halves, {0, 1, 2, 4, 3}), {2, 5, 6, 58})),
            (Names{"pointwise", "shuffle"}));
}

}  // namespace plumb::test
