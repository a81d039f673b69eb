#include <algorithm>

#include "net.h"
#include "runtime/backends/cpu/steps/matrix_copy.h"
#include "runtime/ops/pool.h"

// Steps that work on channels-first planes, and the copy that moves channels.
namespace plumb::test {
namespace {

Ints random_ints(Rng& rng, int64_t count, int64_t low, int64_t high) {
  Ints values(count);
  for (int64_t& value : values) value = random_int(rng, low, high);
  return values;
}

Shape joined(Shape first, const Shape& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

/// One to three extents, of which the last is long.
Shape long_lines(Rng& rng) { return joined(random_ints(rng, random_int(rng, 0, 2), 6, 8), {random_int(rng, 40, 140)}); }

Window random_window(Rng& rng, int64_t rank, int64_t most_stride) {
  return {random_ints(rng, rank, 1, most_stride), random_ints(rng, rank, 1, 2), random_ints(rng, rank, 0, 2),
          random_ints(rng, rank, 0, 2)};
}

TEST(CpuPlanes, FiltersOfOneChannelMatch) {
  Rng rng(1);
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const Shape spatial = long_lines(rng);
    const int64_t channels = random_int(rng, 1, 3);
    const int64_t outputs = channels == 1 ? random_int(rng, 1, 3) : channels;
    const int64_t all_outputs = seed % 5 == 0 ? 2 * outputs : outputs;
    Net net(seed, joined({random_int(rng, 1, 2), channels}, spatial));
    const Conv conv{random_window(rng, std::ssize(spatial), 2), channels, Layout::ChannelsFirst};
    const Shape kernel = joined(random_ints(rng, std::ssize(spatial) - 1, 1, 3), {random_int(rng, 2, 5)});
    const ValueId filter = net.weights(joined({all_outputs, 1}, kernel));
    const ValueId y = net.build().add(conv, {net.x, filter, seed % 2 == 0 ? net.weights({all_outputs}) : no_value});
    const Names steps = net.finish(seed % 3 == 0 ? net.unary(UnaryKind::Tanh, y) : y);
    // A lone channel is filtered in planes only where the Conv itself gives an output.
    if (all_outputs < 4 && (channels > 1 || seed % 3 != 0)) {
      EXPECT_EQ(steps, Names{"depthwise"}) << seed;
    }
  }
}

TEST(CpuPlanes, PointwiseConvolutionsFromPlanesToPlanesMatch) {
  Rng rng(4);
  for (uint64_t seed = 0; seed < 30; ++seed) {
    const int64_t inputs = random_int(rng, 1, 64);
    const int64_t outputs = random_int(rng, 1, 40);
    Net net(seed, {random_int(rng, 1, 2), inputs, random_int(rng, 8, 15), random_int(rng, 16, 25)});
    const Conv conv{{{1, 1}, {1, 1}, {0, 0}, {0, 0}}, 1, Layout::ChannelsFirst};
    const ValueId filter = net.weights({outputs, inputs, 1, 1});
    const ValueId y = net.build().add(conv, {net.x, filter, seed % 2 == 0 ? net.weights({outputs}) : no_value});
    EXPECT_EQ(net.finish(y), Names{"pointwise"}) << seed;
  }
}

TEST(CpuPlanes, TransposedConvolutionsOfFewChannelsMatch) {
  Rng rng(2);
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const Shape spatial = long_lines(rng);
    const int64_t rank = std::ssize(spatial);
    const int64_t inputs = random_int(rng, 1, 5);
    const int64_t outputs = random_int(rng, 1, 2);
    const bool is_last = seed % 4 == 0;
    Net net(seed, is_last ? joined(joined({2}, spatial), {inputs}) : joined({1, inputs}, spatial));
    ConvTranspose up{random_window(rng, rank, 3), 1, is_last ? Layout::ChannelsLast : Layout::ChannelsFirst};
    up.output_padding = up.window.strides;
    for (int64_t& extra : up.output_padding) extra = random_int(rng, 0, extra - 1);
    const ValueId filter = net.weights(joined({inputs, outputs}, random_ints(rng, rank, 1, 4)));
    const ValueId y = net.build().add(up, {net.x, filter, seed % 2 == 0 ? net.weights({outputs}) : no_value});
    const Names steps = net.finish(seed % 3 == 0 ? net.unary(UnaryKind::Relu, y) : y);
    EXPECT_EQ(std::ranges::count(steps, "conv_transpose"), 1) << seed;
  }
}

TEST(CpuPlanes, PoolsOfManySmallPlanesMatch) {
  Rng rng(3);
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const int64_t rank = random_int(rng, 1, 2);
    Net net(seed, joined({random_int(rng, 1, 2), random_int(rng, 33, 70)}, random_ints(rng, rank, 11, 21)));
    Pool pool{seed % 2 == 0 ? PoolKind::Max : PoolKind::Average, random_ints(rng, rank, 3, 6),
              random_window(rng, rank, 2), Layout::ChannelsFirst, seed % 4 == 1};
    pool.window.ceil_mode = seed % 3 == 0;
    EXPECT_EQ(net.finish(net.build().add(pool, {net.x})), Names{"pool"}) << seed;
  }
}

/// The buffers end with their last elements, and the bytes between those must stay.
void expect_copy(const cpu::Kernels& kernels, int64_t size, cpu::Extent extent, cpu::Steps from, cpu::Steps to) {
  const auto at = [&](cpu::Steps steps, int64_t row, int64_t column) {
    return (row * steps.row + column * steps.column) * size;
  };
  std::vector<uint8_t> source(at(from, extent.rows - 1, extent.columns - 1) + size);
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<uint8_t>(i % 251);
  constexpr int64_t guard = 64;
  std::vector<uint8_t> result(at(to, extent.rows - 1, extent.columns - 1) + size + guard, 255);
  std::vector<uint8_t> expected = result;
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t column = 0; column < extent.columns; ++column)
      std::copy_n(&source[at(from, row, column)], size, &expected[at(to, row, column)]);
  }
  cpu::copy_matrix(kernels, size, source.data(), from, result.data(), to, extent);
  ASSERT_TRUE(result == expected) << kernels.name << ": " << extent.rows << " x " << extent.columns << " of " << size
                                  << " bytes, from steps " << from.row << ", " << from.column << " to " << to.row
                                  << ", " << to.column;
}

TEST(CpuMatrixCopy, MovesEveryElementAndNoOtherByte) {
  const auto layouts = [](cpu::Extent of) {
    return std::vector<cpu::Steps>{{of.columns}, {of.columns + 3}, {1, of.rows}, {1, of.rows + 1}, {2 * of.columns, 2}};
  };
  constexpr int64_t sides[] = {1, 2, 3, 4, 5, 8, 11, 16, 17, 19, 70};
  for (const cpu::Kernels* kernels : runnable_kernels()) {
    for (const int64_t size : {1, 2, 4, 8}) {
      for (const int64_t rows : sides) {
        for (const int64_t columns : sides) {
          std::vector<cpu::Steps> sources = layouts({rows, columns});
          sources.insert(sources.end(), {{0, 0}, {1, 0}, {0, 1}});
          for (const cpu::Steps from : sources) {
            for (const cpu::Steps to : layouts({rows, columns}))
              ASSERT_NO_FATAL_FAILURE(expect_copy(*kernels, size, {rows, columns}, from, to));
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace plumb::test
