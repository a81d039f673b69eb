#include <algorithm>
#include <cmath>

#include "cpu_harness.h"
#include "plumb/error.h"
#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/sampling.h"
#include "runtime/ops/selection.h"

namespace plumb::test {
namespace {

std::vector<DType> every_dtype() {
  std::vector<DType> all(dtype_count);
  for (int i = 0; i < dtype_count; ++i) all[i] = static_cast<DType>(i);
  return all;
}

double tolerance_for(DType dtype) {
  return dtype == DType::BFloat16 ? 8e-3 : dtype == DType::Float16 ? 1e-3 : dtype == DType::Float32 ? 1e-6 : 1e-12;
}

Tensor ints(const Ints& values) { return Tensor::from<int64_t>({std::ssize(values)}, values); }

/// Runs single nodes whose inputs and outputs are views with awkward strides.
class GenericSteps : public testing::Test {
 protected:
  bool chance(int one_in) { return random_int(rng_, 1, one_in) == 1; }

  /// Now and then large enough for several blocks and threads.
  Shape shape(int least_rank = 0) {
    Shape extents(random_int(rng_, least_rank, 4));
    for (int64_t& extent : extents) extent = random_int(rng_, 1, 5);
    if (!extents.empty() && chance(4)) extents[axis(extents)] = 6000 / element_count(extents) + 7;
    return extents;
  }

  int64_t axis(const Shape& of) { return random_int(rng_, 0, std::ssize(of) - 1); }

  Shape broadcastable(Shape to) {
    if (chance(2)) return to;
    to.erase(to.begin(), to.begin() + random_int(rng_, 0, std::ssize(to)));
    for (int64_t& extent : to) extent = chance(3) ? 1 : extent;
    return to;
  }

  Tensor plain(const Shape& extents, DType dtype) {
    return random_tensor(rng_, extents, dtype, dtype == DType::Bool || is_unsigned(dtype) ? 0 : -4,
                         dtype == DType::Bool ? 1 : 4);
  }

  /// With ties, and with the values at which formulas go wrong.
  Tensor awkward(const Shape& extents, DType dtype) {
    Tensor tensor = plain(extents, dtype);
    const Tensor specials =
        convert(is_float(dtype) ? Tensor::from<double>({8}, {0, -0.0, 0.5, -1.5, 2.5, NAN, HUGE_VAL, -HUGE_VAL})
                                : ints({-1, 127, -128, 64, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN}),
                dtype);
    const size_t size = size_of(dtype);
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if (chance(6)) std::copy_n(specials.bytes() + random_int(rng_, 0, 7) * size, size, tensor.bytes() + i * size);
    }
    return tensor;
  }

  /// The reference's results, from a generic step that allocates nothing when warm. Passes if the node is ill-typed.
  testing::AssertionResult agrees(const Op& op, const std::vector<Tensor>& operands) {
    Graph graph;
    std::vector<Tensor> inputs;
    ValueIds ids;
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool bound = op.is_shape_operand(i);
      ids.push_back(!operands[i] ? no_value
                    : bound      ? graph.add_constant(operands[i])
                                 : view(graph, operands[i], inputs));
    }
    try {
      graph.infer(op, ids);
    } catch (const Error&) {
      return testing::AssertionSuccess();
    }
    ++checked_;
    for (const ValueId result : graph.add_node(op, ids)) {
      const Ints order = permutation(graph.type(result).rank());
      graph.add_output(chance(2) ? result : Builder(graph).transpose(result, order));
    }
    const std::vector<Tensor> expected = interpret(graph, inputs);
    const std::vector<const cpu::Kernels*> all = runnable_kernels();
    const int threads = chance(3) ? 3 : 1;
    const double tolerance = op.as<Cast>() != nullptr ? 0 : tolerance_for(expected[0].dtype());
    if (auto same = cpu_matches(graph, inputs, expected, *all[rng_() % all.size()], threads, tolerance); !same)
      return same;
    if (warm_allocations(graph, inputs, threads) == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "a warm run allocates\n" << to_string(graph);
  }

  void TearDown() override { EXPECT_GT(checked_, 0); }

  Rng rng_{7};

 private:
  Ints permutation(int rank) {
    Ints order = identity_permutation(rank);
    for (int i = 1; i < rank; ++i) std::swap(order[i], order[random_int(rng_, 0, i)]);
    return order;
  }

  /// Adds an input from which a Transpose or a reversing Slice gives `tensor`.
  ValueId view(Graph& graph, const Tensor& tensor, std::vector<Tensor>& inputs) {
    const Ints order = permutation(tensor.rank());
    const int64_t kind = tensor.rank() == 0 || tensor.size() == 0 ? 0 : random_int(rng_, 0, 2);
    const int64_t reversed = kind == 2 ? axis(tensor.shape()) : 0;
    const auto move = [&](Graph& in, const Type& type, const Ints& by) {
      const ValueId x = in.add_input(type);
      return kind == 0   ? x
             : kind == 1 ? Builder(in).transpose(x, by)
                         : Builder(in).slice(x, reversed, -1, INT64_MIN, -1);
    };
    Graph undo;
    undo.add_output(move(undo, Type::of(tensor), inverse_permutation(order)));
    inputs.push_back(interpret(undo, {&tensor, 1})[0]);
    return move(graph, Type::of(inputs.back()), order);
  }

  int checked_ = 0;
};

TEST_F(GenericSteps, CastsBetweenAllTypes) {
  for (const DType from : every_dtype()) {
    for (const DType to : every_dtype()) {
      ASSERT_TRUE(agrees(Cast{to}, {awkward(shape(), from)}));
      ASSERT_TRUE(agrees(Cast{to}, {awkward({37}, from)}));
      ASSERT_TRUE(agrees(Cast{to, true}, {plain(shape(), from)}));
    }
  }
}

TEST_F(GenericSteps, CastsFloatsAtTheEndsOfInt32) {
  for (const DType to : {DType::UInt8, DType::Int8, DType::Int32, DType::Int64}) {
    for (const float end : {255.9F, -129.5F, 0x1.fffffep30F, 0x1p31F, -0x1p31F, 0x1p40F, NAN}) {
      Tensor x = random_tensor(rng_, {3001}, DType::Float32, -300, 300);
      reinterpret_cast<float*>(x.bytes())[random_int(rng_, 0, 3000)] = end;
      ASSERT_TRUE(agrees(Cast{to}, {x}));
    }
  }
}

TEST_F(GenericSteps, BroadcastOperandsServeManyBlocks) {
  for (const Shape& other : {Shape{}, Shape{301}, Shape{23, 1}, Shape{23, 301}, Shape{3, 1, 1}}) {
    for (const DType dtype : {DType::Int32, DType::Int16, DType::Float32}) {
      const Shape all = {3, 23, 301};
      ASSERT_TRUE(agrees(Binary{BinaryKind::GreaterEqual}, {awkward(all, dtype), awkward(other, dtype)}));
      ASSERT_TRUE(agrees(Where{}, {plain(other, DType::Bool), awkward(all, dtype), awkward(other, dtype)}));
    }
  }
}

TEST_F(GenericSteps, CastsRoundEvery16BitFloatAndItsNeighbours) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    Tensor all = Tensor::uninitialized(dtype, {1 << 16});
    for (int bits = 0; bits < 1 << 16; ++bits) reinterpret_cast<uint16_t*>(all.bytes())[bits] = bits;
    ASSERT_TRUE(agrees(Cast{DType::Float32}, {all}));
    const Tensor exact = convert(all, DType::Float32);
    const std::span<const float> x = exact.values<float>();
    std::vector<float> ties;
    for (size_t i = 0; i + 1 < x.size(); ++i) {
      const float tie = x[i] / 2 + x[i + 1] / 2;
      ties.insert(ties.end(), {tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    ASSERT_TRUE(agrees(Cast{dtype}, {Tensor::from({std::ssize(ties)}, ties)}));
  }
}

TEST_F(GenericSteps, EveryUnaryKindInEveryType) {
  for (const DType dtype : every_dtype()) {
    for (int kind = 0; kind <= static_cast<int>(UnaryKind::IsNan); ++kind) {
      const Unary op{static_cast<UnaryKind>(kind), 0.25, 2};
      ASSERT_TRUE(agrees(op, {awkward(shape(), dtype)}));
    }
  }
}

TEST_F(GenericSteps, EveryBinaryKindInEveryType) {
  for (const DType dtype : every_dtype()) {
    for (int kind = 0; kind <= static_cast<int>(BinaryKind::GreaterEqual); ++kind) {
      const Binary op{static_cast<BinaryKind>(kind)};
      const Shape extents = shape();
      ASSERT_TRUE(agrees(op, {awkward(broadcastable(extents), dtype), awkward(broadcastable(extents), dtype)}));
      ASSERT_TRUE(agrees(op, {awkward({300}, dtype), awkward({300}, dtype)}));
    }
    for (const DType exponent : every_dtype()) {
      ASSERT_TRUE(agrees(Binary{BinaryKind::Pow}, {plain({40}, dtype), plain({40}, exponent)}));
    }
  }
}

TEST_F(GenericSteps, WhereBroadcastsEachInput) {
  for (int round = 0; round < 5; ++round) {
    for (const DType dtype : every_dtype()) {
      const Shape to = shape();
      ASSERT_TRUE(agrees(Where{}, {plain(broadcastable(to), DType::Bool), awkward(broadcastable(to), dtype),
                                   awkward(broadcastable(to), dtype)}));
    }
  }
}

TEST_F(GenericSteps, AnyByteButZeroIsTrue) {
  const auto bytes = [](const std::vector<uint8_t>& values) {
    return Tensor::from_bytes(DType::Bool, {4}, std::as_bytes(std::span(values)));
  };
  for (const BinaryKind kind : {BinaryKind::And, BinaryKind::Xor, BinaryKind::Equal, BinaryKind::Min}) {
    ASSERT_TRUE(agrees(Binary{kind}, {bytes({2, 255, 0, 4}), bytes({1, 1, 8, 0})}));
  }
  ASSERT_TRUE(agrees(Unary{UnaryKind::Not}, {bytes({2, 255, 0, 1})}));
  ASSERT_TRUE(agrees(Cast{DType::Float32}, {bytes({2, 255, 0, 1})}));
}

TEST_F(GenericSteps, ReducesAnyAxesEvenEmptyOnes) {
  for (const DType dtype : every_dtype()) {
    for (int kind = 0; kind <= static_cast<int>(ReduceKind::LogSumExp); ++kind) {
      const Reduce op{static_cast<ReduceKind>(kind), chance(2)};
      const Shape extents = shape();
      Ints axes = identity_permutation(static_cast<int>(extents.size()));
      std::erase_if(axes, [&](int64_t) { return chance(2); });
      ASSERT_TRUE(agrees(op, {random_tensor(rng_, extents, dtype, 0, 2), chance(5) ? Tensor() : ints(axes)}));
      ASSERT_TRUE(agrees(op, {plain({3, 0, 2}, dtype), ints({1})}));
    }
  }
}

TEST_F(GenericSteps, SearchesAndAccumulatesAlongAnyAxis) {
  for (int round = 0; round < 6; ++round) {
    for (const DType dtype : every_dtype()) {
      const Shape extents = shape(1);
      const int64_t along = axis(extents);
      ASSERT_TRUE(agrees(ArgReduce{along, chance(2), chance(2), chance(2)}, {awkward(extents, dtype)}));
      ASSERT_TRUE(
          agrees(TopK{along, chance(2)}, {awkward(extents, dtype), ints({random_int(rng_, 1, extents[along])})}));
      ASSERT_TRUE(agrees(Cumulative{chance(3), chance(2), chance(2)}, {plain(extents, dtype), ints({along})}));
    }
  }
}

TEST_F(GenericSteps, FindsTheBestFewAmongTiesAndNan) {
  for (const DType dtype : {DType::Float32, DType::Float64, DType::Int8, DType::UInt64}) {
    for (const int64_t length : {1, 2, 3, 7, 200}) {
      for (const int64_t k : {int64_t{1}, std::min<int64_t>(length, 3)}) {
        for (const bool largest : {false, true})
          ASSERT_TRUE(agrees(TopK{1, largest}, {awkward({2, length, 150}, dtype), ints({k})}));
      }
    }
  }
}

TEST_F(GenericSteps, ReducesManyShortRows) {
  for (const ReduceKind kind : {ReduceKind::Max, ReduceKind::Min, ReduceKind::Sum}) {
    for (const int64_t rows : {1, 15, 16, 37})
      ASSERT_TRUE(agrees(Reduce{kind}, {awkward({rows, random_int(rng_, 2, 20)}, DType::Float32), ints({1})}));
  }
}

TEST_F(GenericSteps, SumsDownWideColumns) {
  for (const Shape& extents : {Shape{2, 5, 2100}, Shape{3, 300, 2, 3}, Shape{1, 1, 9}})
    ASSERT_TRUE(agrees(Cumulative{}, {plain(extents, DType::Float32), ints({1})}));
}

TEST_F(GenericSteps, GathersAndScattersElements) {
  for (const DType dtype : every_dtype()) {
    for (int mode = 0; mode <= static_cast<int>(ScatterMode::Min); ++mode) {
      const Shape extents = shape(1);
      const int64_t along = axis(extents);
      Shape picked = extents;
      for (int64_t& extent : picked) extent = random_int(rng_, 1, extent);
      picked[along] += 2;
      const auto extent = static_cast<double>(extents[along]);
      const Tensor indices = random_tensor(rng_, picked, chance(2) ? DType::Int32 : DType::Int64, -extent, extent - 1);
      ASSERT_TRUE(agrees(GatherElements{along}, {awkward(extents, dtype), indices}));
      ASSERT_TRUE(agrees(ScatterElements{along, static_cast<ScatterMode>(mode)},
                         {plain(extents, dtype), indices, plain(picked, dtype)}));
    }
  }
}

TEST_F(GenericSteps, GathersAndScattersSlices) {
  for (const DType dtype : every_dtype()) {
    for (int mode = 0; mode <= static_cast<int>(ScatterMode::Min); ++mode) {
      const Shape extents = shape(1);
      const int64_t depth = random_int(rng_, 0, std::ssize(extents));
      const int64_t count = random_int(rng_, 0, 6);
      const auto least = static_cast<double>(*std::min_element(extents.begin(), extents.end()));
      const auto tuples = [&](const Shape& of) { return random_tensor(rng_, of, DType::Int64, -least, least - 1); };
      Shape updates(extents.begin() + depth, extents.end());
      updates.insert(updates.begin(), count);
      ASSERT_TRUE(agrees(GatherNd{}, {awkward(extents, dtype), tuples({count, depth})}));
      ASSERT_TRUE(agrees(GatherNd{1}, {awkward(extents, dtype), tuples({extents[0], 2, depth})}));
      ASSERT_TRUE(agrees(ScatterNd{static_cast<ScatterMode>(mode)},
                         {plain(extents, dtype), tuples({count, depth}), plain(updates, dtype)}));
    }
  }
}

TEST(GenericErrors, AnIndexOutOfRangeNamesItsNode) {
  for (const Op& op : {Op(GatherElements{}), Op(GatherNd{})}) {
    Graph graph;
    const ValueIds inputs = {graph.add_input({DType::Float32, Shape{3}}), graph.add_input({DType::Int64, Shape{1}})};
    graph.add_output(graph.add_node(op, inputs, {{"pick", "Gather"}})[0]);
    const std::vector<Tensor> tensors = {Tensor::zeros(DType::Float32, {3}), ints({-4})};
    EXPECT_TRUE(fails_with([&] { kernels_used(graph, tensors); }, "'pick' (Gather): index -4 is out of range"));
  }
}

TEST(GenericErrors, AnIndexOutOfRangeIsFoundInAnyBlock) {
  for (const int64_t bad : {int64_t{5}, int64_t{-6}, INT64_MIN, INT64_MAX}) {
    Ints indices(20000, -5);
    indices[17001] = bad;
    const std::vector<Tensor> tensors = {Tensor::zeros(DType::Int8, {5}), ints(indices)};
    Graph graph;
    const ValueIds inputs = {graph.add_input(Type::of(tensors[0])), graph.add_input(Type::of(tensors[1]))};
    graph.add_output(graph.add_node(GatherElements{}, inputs)[0]);
    EXPECT_TRUE(fails_with([&] { kernels_used(graph, tensors); }, "index " + std::to_string(bad) + " is out of range"));
  }
}

TEST_F(GenericSteps, SamplesLongLinesOfPointsBilinearly) {
  for (const int64_t channels : {1, 2, 4, 5, 33, 70}) {
    for (const DType grid_type : {DType::Float32, DType::Float32, DType::Float64}) {
      const GridSample op{ResizeMode::Linear, static_cast<GridPadding>(channels % 3), chance(2)};
      ASSERT_TRUE(agrees(
          op, {plain({2, channels, 9, 13}, DType::Float32), random_tensor(rng_, {2, 7, 41, 2}, grid_type, -1.1, 1.1)}));
    }
  }
}

TEST_F(GenericSteps, AlignsWideBoxesOfFewChannels) {
  for (const int64_t channels : {1, 2, 3, 4, 5, 50}) {
    const RoiAlign op{2, 30, random_int(rng_, 0, 3), 1, false, chance(2)};
    ASSERT_TRUE(
        agrees(op, {plain({2, channels, 5, 90}, DType::Float32),
                    Tensor::from<float>({3, 4}, {-9, -1, 99, 4, 3.5, 1, 80, 3, 70, 4, 10, 0}), ints({1, 0, 1})}));
  }
}

TEST_F(GenericSteps, SamplesGridsOfOneToThreeAxes) {
  for (int round = 0; round < 60; ++round) {
    const GridSample op{static_cast<ResizeMode>(round % 3), static_cast<GridPadding>(round / 3 % 3), chance(2)};
    Shape image = {random_int(rng_, 1, 2), random_int(rng_, 1, 19)};
    Shape grid = {image[0]};
    for (int64_t axes = random_int(rng_, 1, 3); axes > 0; --axes) {
      image.push_back(random_int(rng_, 1, 5));
      grid.push_back(random_int(rng_, 1, 8));
    }
    grid.push_back(std::ssize(image) - 2);
    const DType dtype = chance(4) ? DType::Float16 : DType::Float32;
    ASSERT_TRUE(agrees(op, {plain(image, dtype), random_tensor(rng_, grid, dtype, -1.6, 1.6)}));
  }
}

TEST_F(GenericSteps, AlignBoxesThatLeaveTheImage) {
  for (int round = 0; round < 40; ++round) {
    const RoiAlign op{random_int(rng_, 1, 4), random_int(rng_, 1, 4), random_int(rng_, 0, 3), 0.5, false, chance(2)};
    const int64_t boxes = random_int(rng_, 1, 30);
    const Shape image = {2, random_int(rng_, 1, 40), random_int(rng_, 1, 9), random_int(rng_, 1, 9)};
    ASSERT_TRUE(agrees(op, {plain(image, DType::Float32), random_tensor(rng_, {boxes, 4}, DType::Float32, -5, 22),
                            random_tensor(rng_, {boxes}, DType::Int64, 0, 1)}));
  }
}

TEST_F(GenericSteps, PoolsVolumesSmallIntegersAndWithIndices) {
  constexpr DType dtypes[] = {DType::Float32, DType::Float16, DType::Int8, DType::UInt8};
  for (int round = 0; round < 100; ++round) {
    const int rank = static_cast<int>(random_int(rng_, 1, 3));
    Pool op{chance(3) ? PoolKind::Average : PoolKind::Max,
            {},
            {},
            chance(2) ? Layout::ChannelsFirst : Layout::ChannelsLast};
    op.count_padding = chance(2);
    op.with_indices = op.kind == PoolKind::Max && chance(2);
    op.window.ceil_mode = chance(2);
    Shape extents = {random_int(rng_, 1, 2), random_int(rng_, 5, 11)};
    for (int i = 0; i < rank; ++i) {
      extents.push_back(random_int(rng_, 5, 9));
      op.kernel.push_back(random_int(rng_, 1, 3));
      op.window.strides.push_back(random_int(rng_, 1, 2));
      op.window.dilations.push_back(random_int(rng_, 1, 2));
      op.window.pads_begin.push_back(random_int(rng_, 0, 1));
      op.window.pads_end.push_back(random_int(rng_, 0, 1));
    }
    ASSERT_TRUE(agrees(op, {awkward(extents, dtypes[round % 4])}));
  }
}

TEST_F(GenericSteps, PoolsLongLinesOfFewChannels) {
  for (int round = 0; round < 300; ++round) {
    Pool op{chance(2) ? PoolKind::Average : PoolKind::Max,
            {},
            {},
            chance(2) ? Layout::ChannelsFirst : Layout::ChannelsLast};
    op.count_padding = chance(2);
    op.window.ceil_mode = chance(2);
    Shape extents = {random_int(rng_, 1, 2)};
    for (int64_t axes_left = random_int(rng_, 1, 3); axes_left > 0; --axes_left) {
      extents.push_back(random_int(rng_, 1, axes_left == 1 ? 150 : 12));
      op.kernel.push_back(random_int(rng_, 1, 4));
      op.window.strides.push_back(random_int(rng_, 1, 3));
      op.window.dilations.push_back(random_int(rng_, 1, 2));
      op.window.pads_begin.push_back(random_int(rng_, 0, 3));
      op.window.pads_end.push_back(random_int(rng_, 0, 3));
    }
    extents.insert(op.layout == Layout::ChannelsLast ? extents.end() : extents.begin() + 1, random_int(rng_, 1, 5));
    ASSERT_TRUE(agrees(op, {chance(4) ? awkward(extents, DType::Float32) : plain(extents, DType::Float32)}));
  }
}

TEST_F(GenericSteps, PoolsTallPlanesBandByBand) {
  for (const PoolKind kind : {PoolKind::Max, PoolKind::Average}) {
    for (const int64_t stride : {1, 2, 3}) {
      const Window window{{stride, stride, stride}, {1, 2, 1}, {1, 3, 1}, {1, 2, 0}};
      const Pool op{kind, {3, 3, 2}, window, Layout::ChannelsFirst, chance(2)};
      ASSERT_TRUE(agrees(op, {plain({1, 2, 4, 130, 61}, DType::Float32)}));
    }
  }
}

TEST_F(GenericSteps, MultipliesFloat64AndIntegerMatrices) {
  constexpr DType dtypes[] = {DType::Float64, DType::Int32,  DType::Float64, DType::Int64,
                              DType::UInt32,  DType::UInt64, DType::Int8,    DType::UInt16};
  for (int round = 0; round < 200; ++round) {
    const DType dtype = dtypes[round % 8];
    // Integers overflow, and must wrap.
    const auto numbers = [&](const Shape& of) { return is_float(dtype) ? plain(of, dtype) : awkward(of, dtype); };
    const auto side = [&] { return random_int(rng_, 1, 40); };
    const auto matrices = [&](int64_t rows, int64_t columns) {
      Shape extents = broadcastable({2, 3});
      extents.insert(extents.end(), {rows, columns});
      return numbers(extents);
    };
    const int64_t depth = side();
    const int64_t columns = side();
    ASSERT_TRUE(agrees(MatMul{},
                       {matrices(side(), depth), matrices(depth, columns), chance(2) ? numbers({columns}) : Tensor()}));
  }
}

TEST_F(GenericSteps, InterpolatesBytesExactly) {
  for (int round = 0; round < 120; ++round) {
    const Shape extents = shape(2);
    Shape sizes = extents;
    const int64_t first = random_int(rng_, 0, std::ssize(extents) - 2);
    for (const int64_t at : {first, first + 1}) sizes[at] = random_int(rng_, 1, 3 * sizes[at]);
    Resize op{chance(3) ? ResizeMode::Cubic : ResizeMode::Linear,
              chance(2) ? ResizeCoordinates::HalfPixel : ResizeCoordinates::AlignCorners};
    op.antialias = chance(3);
    const Tensor x = chance(2) ? random_tensor(rng_, extents, DType::UInt8, 0, 255)
                               : random_tensor(rng_, extents, DType::Int8, -128, 127);
    ASSERT_TRUE(agrees(op, {x, {}, {}, ints(sizes)}));
  }
}

TEST_F(GenericSteps, PadsAndCrops) {
  for (int round = 0; round < 150; ++round) {
    const Shape extents = shape(1);
    const DType dtype = every_dtype()[round % dtype_count];
    Ints pads(2 * extents.size());
    for (int64_t& pad : pads) pad = random_int(rng_, -2, 3);
    ASSERT_TRUE(agrees(Pad{static_cast<PadMode>(round % 4)}, {plain(extents, dtype), ints(pads), plain({}, dtype)}));
  }
}

TEST_F(GenericSteps, ResizesAnyTypeToTheNearest) {
  for (int round = 0; round < 3; ++round) {
    for (const DType dtype : every_dtype()) {
      const Shape extents = shape(1);
      Shape sizes = extents;
      for (int64_t& size : sizes) size = chance(2) ? size : random_int(rng_, 1, 2 * size);
      ASSERT_TRUE(agrees(Resize{}, {plain(extents, dtype), {}, {}, ints(sizes)}));
    }
  }
}

TEST_F(GenericSteps, ShrinksPlanesToTheNearest) {
  for (const DType dtype : {DType::Float32, DType::Float16, DType::UInt8}) {
    for (const Shape& sizes : {Shape{2, 7, 11, 11}, Shape{1, 3, 5, 18}, Shape{2, 9, 25, 4}, Shape{2, 7, 19, 3}})
      ASSERT_TRUE(agrees(Resize{}, {awkward({2, 7, 19, 19}, dtype), {}, {}, ints(sizes)}));
  }
}

TEST_F(GenericSteps, GeneratesLongRanges) {
  for (const DType dtype : {DType::Float32, DType::Float64, DType::Int16, DType::Int32, DType::Int64}) {
    const auto scalar = [&](double value) { return convert(Tensor::scalar(value), dtype); };
    ASSERT_TRUE(agrees(Range{}, {scalar(9000), scalar(-9000), scalar(-2.5)}));
  }
}

}  // namespace
TEST(GenericDft, ManyLinesAreOneProductInEveryMode) {
  Rng rng(1);
  const auto coin = [&] { return random_int(rng, 0, 1) == 1; };
  for (int round = 0; round < 40; ++round) {
    const Dft op{coin(), coin()};
    const int64_t parts = op.onesided ? 1 + static_cast<int64_t>(op.inverse) : random_int(rng, 1, 2);
    const Shape shape = {6, random_int(rng, 6, 30), random_int(rng, 6, 30), parts};
    Graph graph;
    const Tensor x = random_tensor(rng, shape);
    const auto scalar = [&](int64_t value) { return graph.add_constant(Tensor::scalar(value)); };
    const ValueId length = coin() ? no_value : scalar(random_int(rng, 2, 40));
    graph.add_output(graph.add_node(op, {graph.add_input(Type::of(x)), length, scalar(random_int(rng, 1, 2))})[0]);
    ASSERT_TRUE(cpu_matches(graph, {x}, interpret(graph, std::vector{x}), *runnable_kernels()[0], 2, 1e-5));
    EXPECT_EQ(kernels_used(graph, {x}), std::vector<std::string>{"dft"});
  }
}

}  // namespace plumb::test
