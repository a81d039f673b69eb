// The tiles, and the kernels that only some devices get.

#include "gpu_fixture.h"
#include "runtime/backends/gpu/tuning.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reduce.h"
#include "support/integer_case.h"

namespace plumb::test {
namespace {

/// A convolution and two products, whose sizes leave every tile ragged. Only the last reads no whole quads.
IntegerCase ragged_products() {
  IntegerCase test(0);
  const auto weights = [&](const Shape& shape) { return test.builder.constant(random_tensor(test.rng, shape)); };
  const ValueId x = test.builder.unary(UnaryKind::Neg, test.input(random_tensor(test.rng, {1, 11, 7, 76})));
  const Conv conv{{{1, 1}, {1, 1}, {1, 0}, {0, 1}}, 1, Layout::ChannelsLast};
  ValueId y = test.builder.add(conv, {x, weights({84, 76, 2, 2}), weights({84})});
  for (const Shape& shape : {Shape{84, 53}, Shape{53, 5}}) y = test.builder.add(MatMul{}, {y, weights(shape)});
  test.graph.add_output(y);
  return test;
}

}  // namespace

TEST_P(Gpu, TheTilesGiveTheSameSums) {
  const IntegerCase test = ragged_products();
  for (const int tile : gpu::all_tiles)
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 1e-5, {.poison = true, .tiles = {.for_all = tile}})) << tile;
  EXPECT_TRUE(pose_.kernels.contains("group_convolution") && pose_.kernels.contains("group_matmul"));
}

TEST_P(Gpu, TheTilesOfGroupsAreExactOnIntegers) {
  for (uint64_t seed = 0; seed < seeds(100); ++seed) {
    IntegerCase test(seed);
    add_integer_matrix_product(test);
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0, {.poison = true, .tiles = {.for_all = gpu::TILE_GROUP}}))
        << seed;
  }
  EXPECT_TRUE(pose_.kernels.contains("group_matmul"));
}

TEST_P(Gpu, TheTilesOfMatrixUnitsSumHalvesInFloat32) {
  if (pose_.facts.features.matrix_side == 0) GTEST_SKIP() << "needs cooperative matrices";
  const gpu::Options options{.half_storage = true, .poison = true, .tiles = {.for_all = gpu::TILE_GROUP}};
  const IntegerCase test = ragged_products();
  EXPECT_TRUE(matches_reference(test.graph, test.inputs, 2e-3, options));
  EXPECT_TRUE(pose_.kernels.contains("group_convolution_with_matrices"));
  EXPECT_TRUE(pose_.kernels.contains("group_matmul_with_matrices"));
  for (uint64_t seed = 0; seed < seeds(6); ++seed) {
    IntegerCase batch(seed);
    const int64_t depth = 4 * batch.pick(2, 40);
    const auto any = [&](const Shape& shape) {
      return batch.builder.unary(UnaryKind::Neg, batch.input(random_tensor(batch.rng, shape)));
    };
    const ValueId y =
        batch.builder.add(MatMul{}, {any({3, batch.pick(45, 150), depth}), any({3, depth, batch.pick(45, 150)})});
    batch.graph.add_output(batch.builder.transpose(batch.builder.unary(UnaryKind::Tanh, y), {0, 2, 1}));
    EXPECT_TRUE(matches_reference(batch.graph, batch.inputs, 1e-2, options)) << seed;
  }
}

TEST_P(Gpu, WeightsAreReadAlikeFromImagesAndBuffers) {
  if (pose_.facts.features.largest_image == 0) GTEST_SKIP() << "needs OpenCL's images";
  const IntegerCase test = ragged_products();
  for (const size_t largest : {size_t{0}, device_->facts().features.largest_image}) {
    pose_.facts.features.largest_image = largest;
    // Any device's images can span such a block.
    gpu::Options options{.poison = true, .largest_block = 1 << 18};
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 1e-5, options));
    options.half_storage = true;
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 5e-3, options));
    EXPECT_EQ((pose_.flags & gpu::B_AS_IMAGE) != 0, largest > 0);
  }
}

TEST_P(Gpu, TheTilesSumInHalvesOnADeviceThatCan) {
  if (!pose_.facts.features.halves) GTEST_SKIP() << "needs arithmetic in fp16";
  const IntegerCase test = ragged_products();
  for (const int tile : gpu::all_tiles) {
    const gpu::Options options{.half_storage = true, .poison = true, .tiles = {.for_all = tile}};
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 5e-3, options)) << tile;
  }
  EXPECT_TRUE(pose_.kernels.contains("convolution_with_halves") && pose_.kernels.contains("matmul_with_halves"));
}

TEST_P(Gpu, TheTilesKeepTheDigitsOfALongSumOfHalves) {
  // Added one by one, halves would stop growing at 2048.
  IntegerCase test(0);
  const auto ones = [&](const Shape& shape) { return random_tensor(rng_, shape, DType::Float32, 1, 1); };
  const ValueId x = test.builder.unary(UnaryKind::Neg, test.input(ones({32, 4096})));
  const ValueId sums = test.builder.add(MatMul{}, {x, test.builder.constant(ones({4096, 32}))});
  test.graph.add_output(test.builder.unary(UnaryKind::Neg, sums));
  EXPECT_TRUE(
      matches_reference(test.graph, test.inputs, 0, {.half_storage = true, .tiles = {.for_all = gpu::TILE_WIDE}}));
  EXPECT_EQ(pose_.kernels.contains("matmul_with_halves"), pose_.facts.features.halves);
}

TEST_P(Gpu, TheTilesOfBytesAreExactWithAndWithoutDotProducts) {
  for (const bool dot_products : std::set{false, device_->facts().features.dot_products}) {
    pose_.facts.features.dot_products = dot_products;
    uint64_t seed = 0;
    for (const int tile : gpu::all_tiles) {
      for (const auto add : {add_integer_convolution, add_integer_pointwise_convolution, add_integer_matrix_product}) {
        IntegerCase test(++seed);
        add(test);
        const auto* conv = test.graph.nodes().back().op.as<QuantizedConv>();
        if (conv != nullptr && conv->conv.window.spatial_rank() == 3) continue;
        EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0, {.poison = true, .tiles = {.for_all = tile}}))
            << seed;
      }
    }
    EXPECT_TRUE(pose_.kernels.contains(dot_products ? "quantized_with_dot_products" : "quantized"));
  }
}

TEST_P(Gpu, LongLinesFoldAlikeWithAndWithoutSubgroups) {
  IntegerCase test(0);
  for (const int64_t length : {67, 260}) {
    Tensor lines = random_tensor(rng_, {3, length});
    lines.values<float>()[length + 9] = NAN;
    const ValueId x = test.input(lines);
    for (const ReduceKind kind : {ReduceKind::Sum, ReduceKind::Max, ReduceKind::Min, ReduceKind::Prod})
      test.graph.add_output(test.builder.add(Reduce{kind}, {x, test.builder.ints({1})}));
    for (const Op& op : {Op(Softmax{1}), Op(Norm{{1}}), Op(ArgReduce{1})})
      test.graph.add_output(test.builder.add(op, {x}));
  }
  for (const bool subgroups : std::set{false, device_->facts().features.subgroups}) {
    pose_.facts.features.subgroups = subgroups;
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 1e-5));
    EXPECT_EQ(pose_.kernels.contains("lines_with_subgroups"), subgroups);
  }
}

TEST(GpuTiles, ADeviceWithFewRegistersGetsASmallTile) {
  const gpu::ProductShape large{1, 4096, 512, 512};
  EXPECT_EQ(gpu::choose_tile({.name = "Mali-G610"}, large), gpu::TILE_SMALL);
  EXPECT_EQ(gpu::choose_tile({.name = "Mali-G610"}, {1, 4096, 512, 512, 9}), gpu::TILE_TINY);
  EXPECT_EQ(gpu::choose_tile({.name = "V3D 7.1"}, large), gpu::TILE_TINY);
  EXPECT_EQ(gpu::choose_tile({.name = "Adreno (TM) 740"}, large), gpu::TILE_WIDE);
  EXPECT_EQ(gpu::choose_tile({.kind = gpu::DeviceKind::Discrete}, large), gpu::TILE_LARGE);
}

TEST(GpuTiles, OnlyLargeProductsOnLargeDevicesGetAGroupsTile) {
  const auto tile = [](const gpu::DeviceFacts& device, int64_t rows, gpu::Arithmetic arithmetic) {
    return gpu::choose_tile(device, {1, rows, 512, 512, 0, arithmetic}, {}, true);
  };
  EXPECT_EQ(tile({.kind = gpu::DeviceKind::Discrete}, 4096, gpu::Arithmetic::Words), gpu::TILE_GROUP);
  EXPECT_NE(tile({.kind = gpu::DeviceKind::Discrete}, 49, gpu::Arithmetic::Words), gpu::TILE_GROUP);
  EXPECT_NE(tile({.features = {.halves = true}}, 4096, gpu::Arithmetic::Halves), gpu::TILE_GROUP);
  EXPECT_EQ(tile({.features = {.halves = true, .matrix_side = 16}}, 4096, gpu::Arithmetic::Halves), gpu::TILE_GROUP);
}

TEST(GpuTiles, TunedTilesSurviveAsTextAndOverrideTheUsualOnes) {
  const gpu::ProductShape shape{2, 4096, 512, 64, 9, gpu::Arithmetic::Bytes};
  const gpu::Tiles tiles = {{shape, gpu::TILE_ROW}, {{}, gpu::TILE_LARGE}};
  EXPECT_EQ(gpu::parse_tiles(gpu::text_of(tiles) + "1 2 3 4 5 0 99\n1 2 x"), tiles);
  EXPECT_EQ(gpu::choose_tile({}, shape, {tiles}), gpu::TILE_ROW);
}

}  // namespace plumb::test
