#include <algorithm>

#include "backends/cpu/int8/kernels/kernels.h"
#include "core/convert.h"
#include "cpu_harness.h"
#include "graph/interpreter.h"
#include "ops/builder.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/quantized.h"
#include "ops/weight_pairs.h"

namespace plumb::test {
namespace {

/// Builds a graph of integer operators from a seed, and holds every instruction set to the reference's very bits.
class Case {
 public:
  explicit Case(uint64_t seed) : rng(seed) {}

  int64_t pick(int64_t low, int64_t high) { return random_int(rng, low, high); }
  int64_t among(const Ints& choices) { return choices[pick(0, std::ssize(choices) - 1)]; }
  bool one_in(int64_t chances) { return pick(1, chances) == 1; }
  DType any_type() { return one_in(2) ? DType::Int8 : DType::UInt8; }
  Tensor levels(DType dtype, const Shape& shape) {
    return random_tensor(rng, shape, dtype, lowest_level(dtype), lowest_level(dtype) + 255);
  }
  LevelScale any_scale(DType dtype) {
    // Powers of two make ties.
    return {one_in(3) ? 0.25 : static_cast<double>(pick(100, 900)) / 2000, lowest_level(dtype) + pick(0, 255)};
  }
  QuantizedResult any_result(double scale = 1) {
    const DType dtype = any_type();
    QuantizedResult result{dtype, any_scale(dtype), static_cast<Rounding>(pick(0, 2))};
    result.quantization.scale *= scale;
    if (one_in(3)) result.low = lowest_level(dtype) + pick(0, 100);
    if (one_in(3)) result.high = lowest_level(dtype) + pick(150, 255);
    return result;
  }

  ValueId input(const Tensor& tensor) {
    inputs.push_back(tensor);
    return graph.add_input(Type::of(tensor));
  }
  /// Now and then a slice of a wider tensor.
  ValueId any_input(DType dtype, Shape shape) {
    if (shape.empty() || !one_in(4)) return input(levels(dtype, shape));
    const int64_t step = pick(1, 2);
    const int64_t end = 1 + step * shape.back();
    shape.back() = end + 2;
    return builder.slice(input(levels(dtype, shape)), -1, 1, end, step);
  }

  /// Weights of any range or with exact pairs, a bias, scales and zero points, for a product's inputs.
  ValueIds operands(ValueId x, const Shape& shape, int64_t outputs, bool computed_weights = false) {
    const bool is_small = one_in(2);
    const DType dtype = is_small ? DType::Int8 : any_type();
    const Tensor weights = is_small ? random_tensor(rng, shape, dtype, -64, 64) : levels(dtype, shape);
    const auto any_count = [&] { return one_in(3) ? Shape{} : Shape{outputs}; };
    return {x,
            computed_weights ? input(weights) : builder.constant(weights),
            one_in(4) ? no_value : builder.constant(random_tensor(rng, {outputs}, DType::Int32, -9000, 9000)),
            one_in(6) ? no_value : builder.constant(random_tensor(rng, any_count(), DType::Float32, 0.5, 1.5)),
            is_small || one_in(2) ? no_value : builder.constant(levels(dtype, any_count())),
            one_in(5) ? input(levels(graph.type(x).dtype, {})) : no_value};
  }
  QuantizedResult product_result(int64_t depth) {
    if (one_in(6)) return {one_in(2) ? DType::Int32 : DType::Float32};
    return any_result(one_in(10) ? 0.5 : 64 * std::ceil(std::sqrt(depth)));
  }

  Window any_window(const Ints& kernel, Shape& spatial) {
    Window window;
    for (const int64_t taps : kernel) {
      window.strides.push_back(among({1, 1, 2, 3}));
      window.dilations.push_back(among({1, 1, 1, 2}));
      window.pads_begin.push_back(pick(0, taps));
      window.pads_end.push_back(pick(0, taps - 1));
      spatial.push_back((taps - 1) * window.dilations.back() +
                        pick(1, kernel.size() == 1 ? 90 : 18 / std::ssize(kernel)));
    }
    return window;
  }
  ValueId image(DType dtype, Shape spatial, int64_t channels, Layout layout) {
    spatial.insert(layout == Layout::ChannelsLast ? spatial.end() : spatial.begin(), channels);
    spatial.insert(spatial.begin(), among({1, 1, 2}));
    return any_input(dtype, spatial);
  }
  Layout any_layout() { return one_in(4) ? Layout::ChannelsFirst : Layout::ChannelsLast; }

  void convolve(const Conv& conv, const Shape& spatial, Shape kernel, int64_t group_inputs, int64_t outputs) {
    const DType dtype = any_type();
    const ValueId x = image(dtype, spatial, group_inputs * conv.groups, conv.layout);
    const QuantizedConv op{conv, any_scale(dtype), product_result(group_inputs * element_count(kernel))};
    kernel.insert(kernel.begin(), {outputs, group_inputs});
    graph.add_output(builder.add(op, operands(x, kernel, outputs)));
  }

  testing::AssertionResult is_exact() {
    const std::vector<Tensor> expected = interpret(graph, inputs);
    for (const cpu::Kernels* kernels : runnable_kernels()) {
      const auto threads = static_cast<int>(among({1, 1, 3}));
      if (auto result = cpu_matches(graph, inputs, expected, *kernels, threads, 0); !result) return result;
    }
    return uses("host") ? testing::AssertionFailure() << "no kernel for\n"
                                                      << to_string(graph)
                        : testing::AssertionSuccess();
  }
  bool uses(const std::string& kernel) const {
    const std::vector<std::string> used = kernels_used(graph, inputs);
    return std::count(used.begin(), used.end(), kernel) > 0;
  }

  Rng rng;
  Graph graph;
  Builder builder{graph};
  std::vector<Tensor> inputs;
};

template <class Build>
void expect_exact(int count, const Build& build) {
  for (int seed = 0; seed < count; ++seed) {
    Case test(seed);
    build(test);
    ASSERT_TRUE(test.is_exact()) << "seed " << seed;
    if (seed % 8 == 0) {
      EXPECT_EQ(warm_allocations(test.graph, test.inputs, 2), 0) << "seed " << seed;
    }
  }
}

TEST(IntegerKernels, Convolve) {
  expect_exact(160, [](Case& test) {
    Ints kernel(test.among({1, 2, 2, 2, 3}));
    for (int64_t& taps : kernel) taps = test.among({1, 1, 2, 3});
    Shape spatial;
    const Conv conv{test.any_window(kernel, spatial), test.among({1, 1, 2, 5}), test.any_layout()};
    test.convolve(conv, spatial, kernel, test.among({1, 3, 3, 4, 8, 17}), conv.groups * test.among({1, 7, 8, 16, 21}));
  });
}

TEST(IntegerKernels, ConvolvePointwise) {
  expect_exact(60, [](Case& test) {
    const Conv conv{Window::dense(2), test.among({1, 1, 3}), test.any_layout()};
    test.convolve(conv, {test.pick(1, 25), test.pick(1, 25)}, {1, 1}, test.pick(1, 40), conv.groups * test.pick(1, 40));
  });
}

TEST(IntegerKernels, ConvolveDepthwise) {
  expect_exact(120, [](Case& test) {
    Ints kernel(test.among({1, 2, 2}), 3);
    for (int64_t& taps : kernel) taps = test.one_in(2) ? 3 : test.pick(1, 5);
    Shape spatial;
    const Conv conv{test.any_window(kernel, spatial), test.pick(5, 70), test.any_layout()};
    test.convolve(conv, spatial, kernel, 1, conv.groups);
  });
}

TEST(IntegerKernels, ConvolveByWinograd) {
  expect_exact(24, [](Case& test) {
    const Window window{{1, 1}, {1, 1}, {test.pick(0, 2), 1}, {1, test.pick(0, 2)}};
    test.convolve({window, 1, test.any_layout()}, {test.pick(14, 26), test.pick(14, 26)}, {3, 3}, test.pick(15, 35),
                  test.pick(15, 35));
  });
}

/// One 3x3 layer whose inputs and weights all have one value each.
Case& flat_layer(Case& test, int64_t channels, int level, int weight) {
  const auto filled = [&](const Shape& shape, int value) {
    return random_tensor(test.rng, shape, DType::Int8, value, value);
  };
  const QuantizedConv op{{Window::dense(2), 1, Layout::ChannelsLast}, {}, {DType::Int8, {1 << 19}}};
  test.graph.add_output(test.builder.add(op, {test.input(filled({1, 14, 14, channels}, level)),
                                              test.builder.constant(filled({16, channels, 3, 3}, weight))}));
  return test;
}

TEST(IntegerKernels, LeaveWinogradWhereItsSumsWouldWrap) {
  Case fitting(0);
  Case wrapping(0);
  EXPECT_TRUE(flat_layer(fitting, 227, -128, -128).is_exact());
  EXPECT_TRUE(flat_layer(wrapping, 228, -128, -128).is_exact());
  EXPECT_FALSE(wrapping.uses("int16_winograd"));
}

TEST(IntegerKernels, NeverSaturateAPair) {
  for (const auto& [first, second] : {std::pair{64, 64}, {64, 65}, {-128, 0}, {-128, -1}, {127, 127}, {127, -128}}) {
    Case test(0);
    const Tensor weights = convert(Tensor::from<int32_t>({2, 1}, {first, second}), DType::Int8);
    const ValueId x = test.input(Tensor::from<uint8_t>({1, 2}, {255, 255}));
    test.graph.add_output(test.builder.add(QuantizedMatMul{{}, {DType::Int32}}, {x, test.builder.constant(weights)}));
    EXPECT_TRUE(test.is_exact());
    if (std::abs(first + second) <= largest_pair_sum && runnable_kernels()[0]->integer->byte_step > 0) {
      EXPECT_TRUE(test.uses("int8_matmul")) << first << " " << second;
    }
  }
}

TEST(IntegerKernels, MultiplyMatrices) {
  expect_exact(120, [](Case& test) {
    const int64_t depth = test.pick(1, 70);
    const int64_t columns = test.pick(1, 70);
    Shape a = {test.among({1, 2, 3, 7, 50, 260}), depth};
    Shape b = {depth, columns};
    if (test.one_in(3)) a.insert(a.begin(), {2, test.among({1, 3})});
    if (test.one_in(4)) b.insert(b.begin(), 3);
    const DType dtype = test.any_type();
    const QuantizedMatMul op{test.any_scale(dtype), test.product_result(depth)};
    test.graph.add_output(test.builder.add(op, test.operands(test.any_input(dtype, a), b, columns, test.one_in(3))));
  });
}

TEST(IntegerKernels, AddSubtractAndMultiply) {
  expect_exact(200, [](Case& test) {
    const Shape shape = {test.pick(1, 3), test.pick(1, 9), test.among({1, 5, 16, 32, 75})};
    const auto operand = [&](DType dtype) {
      Shape own = shape;
      for (int64_t& extent : own) extent = test.one_in(5) ? 1 : extent;
      if (!test.one_in(5)) return test.any_input(dtype, own);
      return test.builder.transpose(test.any_input(dtype, {own[0], own[2], own[1]}), {0, 2, 1});
    };
    const std::array types = {test.any_type(), test.any_type()};
    const auto kind = static_cast<BinaryKind>(test.pick(0, 2));
    const QuantizedBinary op{kind, test.any_scale(types[0]), test.any_scale(types[1]),
                             test.any_result(kind == BinaryKind::Mul ? 16 : 2)};
    test.graph.add_output(test.builder.add(op, {operand(types[0]), operand(types[1])}));
  });
}

TEST(IntegerKernels, Pool) {
  expect_exact(150, [](Case& test) {
    Pool pool{.kind = static_cast<PoolKind>(test.pick(0, 1)), .kernel = Ints(test.pick(1, 2), test.pick(1, 4))};
    Shape spatial;
    pool.window = test.any_window(pool.kernel, spatial);
    pool.window.ceil_mode = test.one_in(2);
    pool.count_padding = test.one_in(2);
    pool.layout = test.any_layout();
    const DType dtype = test.any_type();
    const ValueId x = test.image(dtype, spatial, test.among({1, 3, 16, 24, 45}), pool.layout);
    const QuantizedAveragePool average{pool, test.any_scale(dtype), test.any_result()};
    test.graph.add_output(pool.kind == PoolKind::Max ? test.builder.add(pool, {x}) : test.builder.add(average, {x}));
  });
}

TEST(IntegerKernels, Mean) {
  expect_exact(80, [](Case& test) {
    const DType dtype = test.any_type();
    const ValueId x = test.any_input(dtype, {test.pick(1, 3), test.pick(1, 7), test.pick(1, 7), test.pick(1, 50)});
    Ints axes = {0, 1, 2, -1};
    std::erase_if(axes, [&](int64_t) { return test.one_in(2); });
    const QuantizedMean op{test.one_in(2), test.any_scale(dtype), test.any_result()};
    test.graph.add_output(test.builder.add(op, {x, test.one_in(8) ? no_value : test.builder.ints(axes)}));
  });
}

TEST(IntegerKernels, LookUpQuantizeAndDequantize) {
  expect_exact(80, [](Case& test) {
    Builder& builder = test.builder;
    const Shape shape = {test.pick(1, 40), test.pick(1, 70)};
    const auto parameters = [&](ValueId x, DType dtype) {
      const Tensor scale = Tensor::scalar(static_cast<float>(test.any_scale(dtype).scale));
      return ValueIds{x, test.one_in(6) ? test.input(scale) : builder.constant(scale),
                      builder.constant(test.levels(dtype, {}))};
    };
    const DType from = test.any_type();
    const DType to = test.any_type();
    const ValueId x = test.any_input(from, shape);
    test.graph.add_output(builder.add(Lookup{}, {x, builder.constant(test.levels(to, {256}))}));
    test.graph.add_output(builder.add(Dequantize{}, parameters(x, from)));

    Tensor reals = random_tensor(test.rng, shape, DType::Float32, -40, 40);
    for (const float awkward : {NAN, INFINITY, -INFINITY, 1e30F, -1e30F, 0.125F, 0.375F, -0.625F}) {
      reals.values<float>()[test.pick(0, reals.size() - 1)] = awkward;
    }
    test.graph.add_output(builder.add(Quantize{to}, parameters(test.input(reals), to)));
  });
}

TEST(IntegerKernels, RescaleEachChannelInOneStep) {
  expect_exact(30, [](Case& test) {
    Builder& builder = test.builder;
    const int64_t channels = test.pick(2, 70);
    const auto per_channel = [&] { return builder.constant(random_tensor(test.rng, {channels})); };
    const auto parameters = [&](ValueId x, DType dtype) {
      return ValueIds{x, builder.scalar(DType::Float32, test.any_scale(dtype).scale),
                      builder.constant(test.levels(dtype, {}))};
    };
    const std::array types = {test.any_type(), test.any_type()};
    ValueId y = builder.add(Dequantize{}, parameters(test.any_input(types[0], {9, channels}), types[0]));
    if (!test.one_in(4)) y = builder.binary(BinaryKind::Mul, per_channel(), y);
    if (!test.one_in(4)) y = builder.binary(BinaryKind::Add, y, per_channel());
    if (test.one_in(2)) y = builder.unary(UnaryKind::Clip, y, -1, 6);
    test.graph.add_output(builder.add(Quantize{types[1]}, parameters(y, types[1])));
    EXPECT_TRUE(test.uses("int8_rescale"));
  });
}

TEST(IntegerKernels, ShuffleChannels) {
  expect_exact(12, [](Case& test) {
    Builder& builder = test.builder;
    const int64_t half = test.pick(2, 60);
    const ValueId both =
        builder.concat({test.any_input(DType::Int8, {7, half}), test.any_input(DType::Int8, {7, half})}, 1);
    test.graph.add_output(builder.reshape(builder.transpose(builder.reshape(both, {7, 2, half}), {0, 2, 1}), {7, -1}));
    EXPECT_TRUE(test.uses("shuffle"));
  });
}

}  // namespace
}  // namespace plumb::test
