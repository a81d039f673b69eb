#include <cmath>
#include <map>

#include "gpu_fixture.h"
#include "plumb/error.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/resize.h"
#include "runtime/plan/executor.h"
#include "support/integer_case.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace plumb::test {

TEST_P(Gpu, RandomGraphsMatchTheReferenceInPoisonedMemory) {
  int64_t nodes = 0;
  for (uint64_t seed = 0; seed < seeds(40); ++seed) nodes += check_case(seed, {}, {.poison = true});
  EXPECT_GT(nodes, 5 * seeds(40));
}

TEST_P(Gpu, RandomGraphsMatchThroughStagingAndSmallBlocks) {
  int64_t nodes = 0;
  for (uint64_t seed = 100'000; seed < 100'000 + seeds(8); ++seed) {
    nodes += check_case(seed, {.blocks = 4, .elements = 40'000},
                        {.poison = true, .always_stage = true, .largest_block = 1 << 20});
  }
  EXPECT_GT(nodes, 5 * seeds(8) / 2);
}

TEST_P(Gpu, RandomGraphsMatchWithAnyTileThatTuningMayChoose) {
  int64_t nodes = 0;
  for (uint64_t seed = 0; seed < seeds(18); ++seed) {
    const int tile = gpu::all_tiles.at(seed % gpu::all_tiles.size());
    nodes += check_case(seed, {}, {.poison = true, .tiles = {.for_all = tile}});
  }
  EXPECT_GT(nodes, 5 * seeds(18));
}

TEST_P(Gpu, RandomGraphsMatchWithFewBarriersAndManySubmits) {
  pose_.work_per_submit = 10'000;
  // Fewer graphs have too few independent steps.
  const uint64_t count = std::max<uint64_t>(seeds(40), 40);
  for (uint64_t seed = 0; seed < count; ++seed) check_case(seed, {}, {});
  EXPECT_GT(pose_.overtakers, count / 2);
}

TEST_P(Gpu, IntegersAreExactInEveryWidth) {
  for (const DType dtype : {DType::Int8, DType::UInt16, DType::Int32, DType::UInt32, DType::Int64}) {
    const double high = dtype == DType::Int64    ? 4e18
                        : dtype == DType::Int8   ? 127
                        : dtype == DType::UInt16 ? 65535
                                                 : 2e9;
    const double low = is_unsigned(dtype) ? 0 : -high;
    const std::vector inputs = {random_tensor(rng_, {2, 50}, dtype, low, high),
                                random_tensor(rng_, {50}, dtype, std::max(low, -70.0), 70)};
    for (int kind = 0; kind <= static_cast<int>(BinaryKind::GreaterEqual); ++kind) {
      const Binary op{static_cast<BinaryKind>(kind)};
      Graph graph;
      const ValueIds operands = {graph.add_input(Type::of(inputs[0])), graph.add_input(Type::of(inputs[1]))};
      graph.add_output(graph.add_node(op, operands)[0]);
      Executor executor = executor_for(graph);
      EXPECT_TRUE(tensors_match(run_on(executor, inputs)[0], Op(op).evaluate(inputs)[0])) << to_string(graph);
    }
  }
}

TEST_P(Gpu, QuantisedOperatorsGiveTheReferencesVeryBits) {
  for (const auto add : {add_integer_convolution, add_integer_pointwise_convolution, add_integer_depthwise_convolution,
                         add_integer_matrix_product, add_integer_arithmetic, add_integer_pooling, add_integer_mean,
                         add_integer_conversions}) {
    for (uint64_t seed = 0; seed < seeds(10); ++seed) {
      IntegerCase test(seed);
      add(test);
      const auto* conv = test.graph.nodes().back().op.as<QuantizedConv>();
      if (conv != nullptr && conv->conv.window.spatial_rank() == 3) continue;
      ASSERT_TRUE(matches_reference(test.graph, test.inputs, 0)) << "seed " << seed;
    }
  }
}

TEST_P(Gpu, TiesAndNearTiesRoundByEachRule) {
  // In float64, 3 * (1 / 6.0) is a tie although 1 / 6.0 is less than a sixth.
  for (const Rounding rounding : {Rounding::HalfEven, Rounding::FixedPoint, Rounding::HalfAway}) {
    for (const double scale : {1e-9, 0.3, 2.0, 6.0, 10.0, 14.0, 98.0, 1e12}) {
      IntegerCase test(0);
      const QuantizedMatMul op{{}, {DType::Int8, {scale}, rounding}};
      const ValueId weights = test.builder.constant(Tensor::from<int8_t>({1, 4}, {1, 3, 49, -128}));
      test.graph.add_output(
          test.builder.add(op, {test.input(all_byte_values(DType::Int8).reshaped({256, 1})), weights}));
      EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0));
    }
  }
}

TEST_P(Gpu, QuantisedValuesAreResizedToTheNearest) {
  IntegerCase test(0);
  const ValueId x = test.input(test.quantized(DType::Int8, {1, 5, 4, 3}));
  test.graph.add_output(test.builder.add(Resize{}, {x, no_value, no_value, test.builder.ints({1, 9, 3, 3})}));
  EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0));
}

TEST_P(Gpu, TuplesOfIndicesGatherAndScatter) {
  for (const DType dtype : {DType::Float32, DType::Int64}) {
    IntegerCase test(0);
    const auto any = [&](const Shape& shape) { return test.input(random_tensor(test.rng, shape, dtype, -99, 99)); };
    const auto indices = [&](const Shape& shape) { return random_tensor(test.rng, shape, DType::Int64, -3, 2); };
    const ValueId data = test.builder.transpose(any({3, 5, 4, 3}), {3, 2, 1, 0});
    for (const int64_t batch_axes : {0, 1}) {
      for (const Shape& shape : {Shape{3, 1}, Shape{3, 7, 2}, Shape{3, 2, 2, 4 - batch_axes}})
        test.graph.add_output(test.builder.add(GatherNd{batch_axes}, {data, test.input(indices(shape))}));
    }
    test.graph.add_output(test.builder.add(GatherNd{}, {data, test.input(indices({4}))}));
    test.graph.add_output(
        test.builder.add(ScatterNd{}, {data, test.builder.constant(indices({9, 2})), any({9, 5, 3})}));
    const Shape some = {2, 4, 4, 3};
    test.graph.add_output(
        test.builder.add(ScatterElements{2}, {data, test.builder.constant(indices(some)), any(some)}));
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0));
    test.inputs[1].values<int64_t>()[0] = 3;
    EXPECT_TRUE(fails_with(
        [&] {
          Executor executor = executor_for(test.graph);
          run_on(executor, test.inputs, test.graph.outputs().size());
        },
        "outside its axis"));
  }
}

TEST_P(Gpu, TheBestIntegerIsFoundAmongTies) {
  for (const DType dtype : {DType::Int8, DType::Int64}) {
    IntegerCase test(0);
    const ValueId x = test.input(random_tensor(test.rng, {3, 11, 1, 6}, dtype, -2, 2));
    for (int choice = 0; choice < 16; ++choice) {
      const ArgReduce op{choice / 4, choice % 2 == 0, choice % 3 == 0, choice % 4 < 2};
      test.graph.add_output(test.builder.add(op, {x}));
    }
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0));
  }
}

TEST_P(Gpu, FunctionsMatchTheReference) {
  for (int kind = 0; kind < static_cast<int>(UnaryKind::Not); ++kind) {
    const Unary op{static_cast<UnaryKind>(kind), 0.25, 0.5};
    Graph graph;
    graph.add_output(graph.add_node(op, {graph.add_input({DType::Float32, Shape{203}})})[0]);
    Executor executor = executor_for(graph);
    for (const double reach : {0.01, 1.0, 1.3, 30.0}) {
      const std::vector inputs = {random_tensor(rng_, {203}, DType::Float32, -reach, reach)};
      EXPECT_TRUE(tensors_match(run_on(executor, inputs)[0], Op(op).evaluate(inputs)[0], 1e-5))
          << to_string(op) << reach;
    }
  }
}

TEST_P(Gpu, DivisionIsCorrectlyRounded) {
  IntegerCase test(0);
  const auto divide = [&](const Tensor& a, const Tensor& b) {
    test.graph.add_output(test.builder.add(Binary{BinaryKind::Div}, {test.input(a), test.input(b)}));
  };
  const Tensor whole = convert(random_tensor(rng_, {60}, DType::Int32, -99, 99), DType::Float32);
  const Tensor awkward = Tensor::from<float>({8}, {0, -0.0F, NAN, INFINITY, 1e-15F, -3e15F, 0x1.fffffep0F, 1});
  for (const Tensor& numbers : {whole, awkward, random_tensor(rng_, {60})})
    divide(numbers.reshaped({numbers.size(), 1}), numbers);
  divide(Tensor::from<float>({2}, {3e38F, 3e38F}), Tensor::from<float>({2}, {2.9e38F, 0.5F}));
  EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0));
}

TEST_P(Gpu, SinesHoldForAnglesOfAnySize) {
  Tensor angles = random_tensor(rng_, {140, 4}, DType::Float32, -2, 2);
  const std::span<float> values = angles.values<float>();
  for (int i = 0; i < angles.size(); ++i) values[i] = std::ldexp(values[i], i / 4 - 12);
  values[0] = INFINITY;
  IntegerCase test(0);
  const ValueId x = test.input(angles);
  for (const UnaryKind kind : {UnaryKind::Sin, UnaryKind::Cos}) test.graph.add_output(test.builder.unary(kind, x));
  EXPECT_TRUE(matches_reference(test.graph, test.inputs, 3e-7));
}

TEST_P(Gpu, WeightsThatNoHalfHoldsStayFloat32) {
  IntegerCase test(0);
  const ValueIds operands = {test.input(random_tensor(rng_, {3, 8})),
                             test.builder.constant(random_tensor(rng_, {8, 2})),
                             test.builder.constant(Tensor::from<float>({2}, {1e5F, 0}))};
  test.graph.add_output(test.builder.add(MatMul{}, operands));
  Executor executor = executor_for(test.graph, {.half_storage = true});
  EXPECT_TRUE(tensors_match(run_on(executor, test.inputs)[0], interpret(test.graph, test.inputs)[0], 1e-6));
}

TEST_P(Gpu, PlansShareWeightsAndAWarmRunIsOneSubmit) {
  Executor executor = executor_for(dense_layer(rng_), {});
  run_on(executor, {random_tensor(rng_, {9, 64})});
  run_on(executor, {random_tensor(rng_, {8, 64})});
  EXPECT_EQ(events_["repack"], 1);
  events_.clear();
  run_on(executor, {random_tensor(rng_, {9, 64})});
  const std::map<std::string, int> expected = {
      {"upload", 1}, {"submit", 1}, {"wait", 1}, {"dispatch", 1}, {"download", 1}};
  EXPECT_EQ(events_, expected);
}

TEST_P(Gpu, HalfStorageRoundsButStaysClose) {
  const Graph graph = dense_layer(rng_);
  const std::vector inputs = {random_tensor(rng_, {33, 64})};
  Executor exact = executor_for(graph);
  Executor halved = executor_for(graph, {.half_storage = true, .poison = true});
  const Tensor wanted = run_on(exact, inputs)[0];
  EXPECT_TRUE(tensors_match(run_on(halved, inputs)[0], wanted, 1e-3));
  EXPECT_FALSE(tensors_match(run_on(halved, inputs)[0], wanted, 1e-6));
}

TEST_P(Gpu, AFailedAllocationCanBeCaughtAndRetried) {
  Executor executor = executor_for(dense_layer(rng_));
  const std::vector inputs = {random_tensor(rng_, {9, 64})};
  pose_.is_full = true;
  EXPECT_TRUE(fails_with([&] { run_on(executor, inputs); }, "out of memory"));
  pose_.is_full = false;
  EXPECT_EQ(run_on(executor, inputs)[0].shape(), (Shape{9, 64}));
  EXPECT_THROW(device_->allocate(size_t{1} << 50, gpu::Memory::Device), Error);
}

TEST_P(Gpu, AnIndexOutOfRangeIsAnErrorOfThatRunAlone) {
  Graph graph;
  const ValueIds operands = {graph.add_constant(Tensor::from<float>({3}, {5, 6, 7})),
                             graph.add_input({DType::Int64, Shape{2}})};
  graph.add_output(graph.add_node(Gather{}, operands, {{"lookup", "Gather"}})[0]);
  Executor executor = executor_for(graph);
  EXPECT_TRUE(fails_with([&] { run_on(executor, {Tensor::from<int64_t>({2}, {0, int64_t{1} << 32})}); }, "'lookup'"));
  EXPECT_TRUE(
      tensors_match(run_on(executor, {Tensor::from<int64_t>({2}, {-1, 0})})[0], Tensor::from<float>({2}, {7, 5})));
}

TEST_P(Gpu, APieceThatDoesNotPayForItsTransfersStaysOnTheHost) {
  Graph graph = dense_layer(rng_);
  Builder builder(graph);
  graph.add_output(builder.unary(UnaryKind::Neg, builder.unary(UnaryKind::Atan, graph.outputs()[0])));
  Executor executor = executor_for(graph);
  run_on(executor, {random_tensor(rng_, {512, 64})}, 2);
  const Placement placement = executor.placement();
  EXPECT_EQ(placement.nodes_by_backend.at(GetParam()), 2);
  ASSERT_EQ(placement.fallbacks.size(), 2U);
  EXPECT_NE(placement.fallbacks[0].reason.find("no GPU kernel for atan"), std::string::npos);
  EXPECT_NE(placement.fallbacks[1].reason.find("pay for the transfers"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(, Gpu, testing::Values("vulkan", "opencl"), [](const auto& info) { return info.param; });

TEST(PipelineCache, AStaleOrDamagedFileIsRebuiltWithOneWarning) {
  const ScratchFolder folder;
  std::vector<std::string> warnings;
  const auto reopen = [&](const std::string& identity) {
    gpu::PipelineCache cache(folder.path("cache"), identity,
                             [&](const std::string& text) { warnings.push_back(text); });
    const bool was_kept = cache.find("key") == "value";
    cache.put("key", "value");
    cache.save();
    return was_kept;
  };
  EXPECT_FALSE(reopen("driver 1"));
  EXPECT_TRUE(reopen("driver 1"));
  EXPECT_FALSE(reopen("driver 2"));
  folder.write("cache", folder.read("cache") + "x");
  EXPECT_FALSE(reopen("driver 2"));
  EXPECT_TRUE(reopen("driver 2"));
  ASSERT_EQ(warnings.size(), 2U);
  EXPECT_NE(warnings[0].find("stale"), std::string::npos);
  EXPECT_NE(warnings[1].find("damaged"), std::string::npos);
}

}  // namespace plumb::test
