#include <algorithm>

#include "cpu_harness.h"
#include "runtime/backends/cpu/panels/kernels.h"
#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "support/random_weights.h"

namespace plumb::test {
namespace {

using enum WeightElement;

void expect_right_everywhere(const Graph& graph, const std::vector<Tensor>& inputs, const std::string& kernel) {
  const std::vector<Tensor> expected = interpret(graph, inputs);
  for (const cpu::Kernels* kernels : runnable_kernels())
    EXPECT_TRUE(cpu_matches(graph, inputs, expected, *kernels, 1, 2e-5));
  EXPECT_TRUE(cpu_matches(graph, inputs, expected, *runnable_kernels()[0], 3, 2e-5));
  EXPECT_EQ(warm_allocations(graph, inputs, 2), 0);
  EXPECT_TRUE(kernels_used(graph, inputs).back().starts_with(kernel)) << kernels_used(graph, inputs).back();
}

void expect_right_product(Rng& rng, const Op& op, const WeightFormat& format, const Tensor& rows,
                          const std::string& kernel) {
  const int64_t outputs = pick(rng, {1, 16, 17, 48, 83});
  Graph graph;
  Builder builder(graph);
  const ValueId in = graph.add_input(Type::of(rows));
  const ValueId weights = graph.add_constant(random_weights(rng, format, {rows.dim(1), outputs}));
  const ValueId bias = rng() % 2 == 0 ? graph.add_constant(random_tensor(rng, {outputs})) : no_value;
  const ValueId product = builder.add(op, {in, weights, bias});
  graph.add_output(rng() % 2 == 0 ? builder.unary(UnaryKind::Relu, product) : product);
  expect_right_everywhere(graph, {rows}, kernel);
}

TEST(Panels, ProductsReadEveryFormat) {
  Rng rng(1);
  for (const WeightElement element : {Float32, Float16, BFloat16, Int8, Int4}) {
    for (const int64_t rows : {1, 1, 1, 2, 4, 5, 31, 260}) {
      const Tensor in = random_tensor(rng, {rows, pick(rng, {7, 32, 40, 75, 192})});
      expect_right_product(rng, MatMul{}, random_format(rng, element), in, "matmul");
    }
  }
}

TEST(Panels, ProductsOfBFloatsSumInFloat32) {
  Rng rng(5);
  for (int trial = 0; trial < 40; ++trial) {
    const Tensor in = random_tensor(rng, {pick(rng, {1, 5, 6, 7, 12, 31, 131}), pick(rng, {1, 3, 4, 7, 40, 75, 192})},
                                    DType::BFloat16);
    const Shape shape{in.dim(1), pick(rng, {1, 16, 17, 48, 83})};
    const ConstantPtr floats = random_weights(rng, {.element = BFloat16}, shape);
    Graph graph;
    const ValueId rows = graph.add_input(Type::of(in));
    const ValueId weights = graph.add_constant(
        std::make_shared<Constant>(Type{DType::BFloat16, shape}, *floats->format(), floats->storage()));
    graph.add_output(Builder(graph).add(MatMul{}, {rows, weights}));
    const std::vector<Tensor> expected = interpret(graph, std::vector{in});
    // One step of the result's type.
    for (const cpu::Kernels* kernels : runnable_kernels())
      EXPECT_TRUE(cpu_matches(graph, {in}, expected, *kernels, 1 + trial % 3, 8e-3));
    const bool rounds = in.dim(0) > cpu::panels::few_rows && runnable_kernels()[0]->panels->bfloat != nullptr;
    EXPECT_EQ(std::ranges::count(kernels_used(graph, {in}), rounds ? "matmul.bf16.rounded" : "matmul.bf16"), 1);
  }
}

TEST(Panels, RoundedProductsMatchTheirDefinition) {
  Rng rng(2);
  for (int trial = 0; trial < 60; ++trial) {
    WeightFormat format = random_format(rng, trial % 2 == 0 ? Int4 : Int8);
    format.block = std::max(format.block, 32);
    Tensor in = random_tensor(rng, {pick(rng, {1, 1, 1, 2, 3, 7, 12, 33, 131}), pick(rng, {32, 96, 256})});
    // A run that takes the sums of 16 bits to their limit, one of zeros, and one with an outlier.
    const std::span<float> values = in.values<float>();
    std::fill_n(values.begin(), 32, pick(rng, {-1.0F, 1.0F, 0.0F}));
    values.back() = pick(rng, {0.5F, 300.0F});
    expect_right_product(rng, BlockMatMul{}, format, in, format.element == Int4 ? "matmul.int4.r" : "matmul.int8.r");
  }
}

TEST(Panels, ATableGivesItsRows) {
  Rng rng(3);
  for (const WeightElement element : {Float32, Float16, BFloat16, Int8, Int4}) {
    WeightFormat format = random_format(rng, element);
    format.is_transposed = true;
    const Tensor ids = Tensor::from<int64_t>({1, 4}, {0, 36, -1, 17});
    Graph graph;
    const ValueId picks = graph.add_input(Type::of(ids));
    graph.add_output(Builder(graph).add(Gather{0}, {graph.add_constant(random_weights(rng, format, {37, 72})), picks}));
    expect_right_everywhere(graph, {ids}, "gather.weights");
  }
}

TEST(Panels, AttentionReadsWhatTheUpdateWrote) {
  Rng rng(4);
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t cached_heads = random_int(rng, 1, 3);
    const int64_t heads = cached_heads * pick(rng, {1, 2, 3, 5});
    const int64_t depth = pick(rng, {3, 16, 40});
    const int64_t width = pick(rng, {5, 16, 40});
    const int64_t steps = pick(rng, {1, 1, 2, 19});
    const int64_t start = pick(rng, {0, 15, 16, 70, 300});
    const int64_t panels = ceil_div(start + steps, panel_width) + random_int(rng, 0, 1);
    const DType dtype = pick(rng, {DType::Float32, DType::Float16});
    const std::vector<Tensor> inputs = {
        random_tensor(rng, {cached_heads, panels, depth, panel_width}, dtype),
        random_tensor(rng, {cached_heads, ceil_div(width, panel_width), panels * panel_width, panel_width}, dtype),
        random_tensor(rng, {1, cached_heads, steps, depth}),
        random_tensor(rng, {1, cached_heads, steps, width}),
        Tensor::scalar(start),
        random_tensor(rng, {1, heads, steps, depth})};
    Graph graph;
    Builder builder(graph);
    for (const Tensor& input : inputs) graph.add_input(Type::of(input));
    const ValueIds& in = graph.inputs();
    const auto now_and_then = [&](const Shape& shape) {
      return rng() % 3 == 0 ? graph.add_constant(random_tensor(rng, shape)) : no_value;
    };
    const ValueId length = builder.add(CacheUpdate{}, {in[0], in[1], in[2], in[3], in[4]});
    const bool causal = trial % 4 != 0;
    const CachedAttention op{0.7, width, causal, causal ? pick(rng, {0, 0, 1, 21}) : 0};
    graph.add_output(builder.add(op, {in[0], in[1], in[5], length, now_and_then({heads}), now_and_then({heads, 9})}));

    std::vector<Tensor> own;
    for (const Tensor& input : inputs) own.push_back(input.clone());
    const std::vector<Tensor> expected = interpret(graph, own);
    EXPECT_TRUE(cpu_matches(graph, inputs, expected, *runnable_kernels()[0], pick(rng, {2, 4}), 2e-5));
    for (const int cache : {0, 1}) EXPECT_TRUE(tensors_match(inputs[cache], own[cache], 0));
    expect_right_everywhere(graph, inputs, "attention.cached");
  }
}

}  // namespace
}  // namespace plumb::test
