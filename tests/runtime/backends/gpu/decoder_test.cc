// Compressed weights and a decoder's caches.

#include "gpu_fixture.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/indexing.h"
#include "support/integer_case.h"
#include "support/random_weights.h"

namespace plumb::test {
namespace {

using enum WeightElement;

/// An update of a cache and attention over it, for any number of steps.
struct CachedLayer {
  explicit CachedLayer(Rng& rng)
      : cached_heads(random_int(rng, 1, 3)),
        heads(cached_heads * random_int(rng, 1, 3)),
        depth(pick(rng, {3, 16, 40})),
        width(pick(rng, {5, 16, 72})) {
    const DType dtype = pick(rng, {DType::Float32, DType::Float16});
    caches = {random_tensor(rng, {cached_heads, capacity / panel_width, depth, panel_width}, dtype),
              random_tensor(rng, {cached_heads, ceil_div(width, panel_width), capacity, panel_width}, dtype)};
    for (const Tensor& input : inputs(rng, 1, 0)) {
      Type type = Type::of(input);
      if (graph.inputs().size() >= 2 && input.rank() == 4) (*type.shape)[2] = unknown_dim;
      graph.add_input(type);
    }
    Builder builder(graph);
    const ValueIds& in = graph.inputs();
    const auto now_and_then = [&](const Shape& shape) {
      return rng() % 3 == 0 ? graph.add_constant(random_tensor(rng, shape)) : no_value;
    };
    const ValueId length = builder.add(CacheUpdate{}, {in[0], in[1], in[2], in[3], in[4]});
    const bool causal = rng() % 4 != 0;
    const CachedAttention op{0.7, width, causal, causal ? pick(rng, {0, 0, 1, 70}) : 0};
    graph.add_output(builder.add(op, {in[0], in[1], in[5], length, now_and_then({heads}), now_and_then({heads, 9})}));
  }

  std::vector<Tensor> inputs(Rng& rng, int64_t steps, int64_t start) const {
    return {caches[0],
            caches[1],
            random_tensor(rng, {1, cached_heads, steps, depth}),
            random_tensor(rng, {1, cached_heads, steps, width}),
            Tensor::scalar(start),
            random_tensor(rng, {1, heads, steps, depth})};
  }

  /// The result, and the host's caches after it.
  void expect_right_step(Executor& executor, Rng& rng, int64_t steps, int64_t start) const {
    const std::vector<Tensor> given = inputs(rng, steps, start);
    std::vector<Tensor> own = given;
    for (Tensor& input : own) input = input.clone();
    EXPECT_TRUE(tensors_match(run_on(executor, given)[0], interpret(graph, own)[0], 2e-5)) << start << to_string(graph);
    for (const int cache : {0, 1}) EXPECT_TRUE(tensors_match(caches[cache], own[cache], 0));
  }

  static constexpr int64_t capacity = 160;
  int64_t cached_heads;
  int64_t heads;
  int64_t depth;
  int64_t width;
  std::array<Tensor, 2> caches;
  Graph graph;
};

}  // namespace

TEST_P(Gpu, TheTilesReadEveryFormatOfWeights) {
  for (const WeightElement element : {Float16, BFloat16, Int8, Int4}) {
    for (const int tile : gpu::all_tiles) {
      IntegerCase test(0);
      const int64_t outputs = pick(rng_, {1, 16, 20, 83});
      const Shape rows = {pick(rng_, {1, 3, 13}), pick(rng_, {32, 96, 288})};
      const ValueId weights =
          test.graph.add_constant(random_weights(rng_, random_format(rng_, element), {rows[1], outputs}));
      const ValueId bias = rng_() % 2 == 0 ? test.graph.add_constant(random_tensor(rng_, {outputs})) : no_value;
      const ValueId product = test.builder.add(rng_() % 2 == 0 ? Op(MatMul{}) : Op(BlockMatMul{}),
                                               {test.input(random_tensor(rng_, rows)), weights, bias});
      const ValueId residual = test.input(random_tensor(rng_, {rows[0], outputs}));
      test.graph.add_output(
          test.builder.unary(UnaryKind::Relu, test.builder.binary(BinaryKind::Add, product, residual)));
      EXPECT_TRUE(matches_reference(test.graph, test.inputs, 2e-5, {.poison = true, .tiles = {.for_all = tile}}));
    }
  }
  EXPECT_FALSE(pose_.kernels.contains("matmul"));
}

TEST_P(Gpu, ACompressedTableGivesItsRows) {
  for (const WeightElement element : {Float16, BFloat16, Int8, Int4}) {
    WeightFormat format = random_format(rng_, element);
    format.is_transposed = true;
    IntegerCase test(0);
    const ValueId table = test.graph.add_constant(random_weights(rng_, format, {37, 72}));
    test.graph.add_output(
        test.builder.add(Gather{0}, {table, test.input(Tensor::from<int64_t>({1, 4}, {0, 36, -2, 17}))}));
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 0));
    test.inputs[0].values<int64_t>()[0] = 37;
    Executor executor = executor_for(test.graph);
    EXPECT_TRUE(fails_with([&] { run_on(executor, test.inputs); }, "outside the 37 entries"));
  }
  EXPECT_TRUE(pose_.kernels.contains("panel_gather"));
}

TEST_P(Gpu, ATiedTableIsUploadedOnceAndFitsWhereItsFloatsWouldNot) {
  const ConstantPtr weights = random_weights(rng_, {.element = Int4, .block = 32}, {64, 256});
  IntegerCase test(0);
  const ValueId rows = test.builder.add(
      Gather{0}, {test.graph.add_constant(transposed_weights(*weights)), test.input(Tensor::from<int64_t>({1}, {7}))});
  test.graph.add_output(test.builder.add(MatMul{}, {rows, test.graph.add_constant(weights)}));
  EXPECT_TRUE(matches_reference(test.graph, test.inputs, 2e-5, {.largest_block = 1 << 15}));
  EXPECT_EQ(events_["repack"], 2) << "the weights, and the numbers of the rows";
}

TEST_P(Gpu, CachesStayOnTheDeviceAndInStepWithTheHosts) {
  for (uint64_t trial = 0; trial < seeds(12); ++trial) {
    const CachedLayer layer(rng_);
    Executor executor = executor_for(layer.graph, {.poison = true, .always_stage = trial % 2 == 0});
    for (const auto& [steps, start] : {std::pair(19, 60), {1, 79}, {1, 80}, {2, 15}, {1, 159}})
      layer.expect_right_step(executor, rng_, steps, start);
    EXPECT_TRUE(executor.placement().fallbacks.empty());
    events_.clear();
    layer.expect_right_step(executor, rng_, 1, 17);
    EXPECT_EQ(events_["upload"], 4) << "all inputs but the caches";
    EXPECT_EQ(events_["wait"], 1);
    EXPECT_TRUE(fails_with([&] { run_on(executor, layer.inputs(rng_, 2, 159)); }, "do not fit"));
    layer.expect_right_step(executor, rng_, 1, 159);
  }
}

TEST_P(Gpu, CachesOfAnEncodersOutputAreUploadedOnce) {
  IntegerCase test(0);
  const ValueId keys = test.input(random_tensor(rng_, {2, 3, 8, panel_width}));
  const ValueId values = test.input(random_tensor(rng_, {2, 1, 3 * panel_width, panel_width}));
  test.graph.add_output(test.builder.add(
      CachedAttention{0.7, 12, false},
      {keys, values, test.input(random_tensor(rng_, {1, 4, 1, 8})), test.input(Tensor::scalar(int64_t{40}))}));
  Executor executor = executor_for(test.graph, {.poison = true});
  const auto is_right = [&] {
    return tensors_match(run_on(executor, test.inputs)[0], interpret(test.graph, test.inputs)[0], 2e-5);
  };
  EXPECT_TRUE(is_right());
  events_.clear();
  EXPECT_TRUE(is_right());
  EXPECT_EQ(events_["upload"], 2) << "the queries and the length";
  for (float& value : test.inputs[1].values<float>()) value += 1;
  executor.note_other_run();
  EXPECT_TRUE(is_right());
}

TEST_P(Gpu, CachesFollowWhatTheHostWroteInAnotherRun) {
  CachedLayer layer(rng_);
  while (layer.heads * layer.width < 100 || layer.cached_heads > 1) layer = CachedLayer(rng_);
  // The caches fit, and the result of a long step does not.
  Executor executor = executor_for(layer.graph, {.largest_block = 1 << 16});
  layer.expect_right_step(executor, rng_, 1, 0);
  EXPECT_TRUE(executor.placement().fallbacks.empty());
  layer.expect_right_step(executor, rng_, 150, 0);
  EXPECT_EQ(executor.placement().nodes_by_backend[GetParam()], 0);
  layer.expect_right_step(executor, rng_, 1, 150);
  // Another sequence has other tensors.
  const std::array earlier = layer.caches;
  for (Tensor& cache : layer.caches) cache = random_tensor(rng_, cache.shape(), cache.dtype());
  layer.expect_right_step(executor, rng_, 1, 151);
}

}  // namespace plumb::test
