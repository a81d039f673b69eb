#include <algorithm>

#include "cpu_harness.h"
#include "runtime/backends/cpu/int8/kernels/kernels.h"
#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/weight_pairs.h"
#include "support/integer_case.h"

namespace plumb::test {
namespace {

/// Holds every instruction set to the reference's very bits.
class Case : public IntegerCase {
 public:
  using IntegerCase::IntegerCase;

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

TEST(IntegerKernels, Convolve) { expect_exact(160, add_integer_convolution); }

TEST(IntegerKernels, ConvolvePointwise) { expect_exact(60, add_integer_pointwise_convolution); }

TEST(IntegerKernels, ConvolveDepthwise) { expect_exact(120, add_integer_depthwise_convolution); }

TEST(IntegerKernels, ConvolveByWinograd) {
  expect_exact(24, [](Case& test) {
    const Window window{{1, 1}, {1, 1}, {test.pick(0, 2), 1}, {1, test.pick(0, 2)}};
    test.convolve({window, 1, test.any_layout()}, {test.pick(14, 26), test.pick(14, 26)}, {3, 3}, test.pick(15, 35),
                  test.pick(15, 35));
  });
}

TEST(IntegerKernels, RunInvertedResidualsDepthFirst) {
  int fused = 0;
  expect_exact(40, [&](Case& test) {
    const int64_t stride = test.pick(1, 2);
    const int64_t taps = test.among({3, 3, 5});
    const int64_t channels[] = {test.pick(3, 20), test.among({8, 24, 68, 72, 150}), test.pick(5, 40)};
    DType dtype = test.any_type();
    ValueId x = test.any_input(dtype, {test.pick(1, 2), test.pick(5, 40), test.pick(5, 50), channels[0]});
    const auto add_layer = [&](const Window& window, int64_t groups, const Shape& filter) {
      const DType input = std::exchange(dtype, test.any_type());
      const QuantizedConv op{{window, groups, Layout::ChannelsLast},
                             {1, test.any_scale(input).zero_point},
                             {dtype, {300, test.any_scale(dtype).zero_point}}};
      x = test.builder.add(op, {x, test.builder.constant(random_tensor(test.rng, filter, DType::Int8, -90, 90))});
    };
    const Window padded{{stride, stride}, {1, 1}, {taps / 2, taps / 2}, {taps / 2, taps / 2}};
    add_layer(Window::dense(2), 1, {channels[1], channels[0], 1, 1});
    add_layer(padded, channels[1], {channels[1], 1, taps, taps});
    if (!test.one_in(3)) add_layer(Window::dense(2), 1, {channels[2], channels[1], 1, 1});
    test.graph.add_output(x);
    fused += kernels_used(test.graph, test.inputs).size() == 1 ? 1 : 0;
  });
  EXPECT_GT(fused, 30);
}

/// One 3x3 layer whose inputs and weights all have one value each.
Case& flat_layer(Case& test, int64_t channels, int q, int weight) {
  const auto filled = [&](const Shape& shape, int value) {
    return random_tensor(test.rng, shape, DType::Int8, value, value);
  };
  const QuantizedConv op{{Window::dense(2), 1, Layout::ChannelsLast}, {}, {DType::Int8, {1 << 19}}};
  test.graph.add_output(test.builder.add(
      op, {test.input(filled({1, 14, 14, channels}, q)), test.builder.constant(filled({16, channels, 3, 3}, weight))}));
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

TEST(IntegerKernels, NeverOverflowOnTheLowestWeights) {
  for (int lowest = 0; lowest < 256; ++lowest) {
    Case test(0);
    Tensor weights = Tensor::zeros(DType::Int8, {8, 1});
    for (int i = 0; i < 8; ++i) weights.values<int8_t>()[i] = static_cast<int8_t>((lowest >> i & 1) - 128);
    const ValueId x = test.input(random_tensor(test.rng, {1, 8}, DType::Int8, -128, -128));
    test.graph.add_output(test.builder.add(QuantizedMatMul{{}, {DType::Int32}}, {x, test.builder.constant(weights)}));
    ASSERT_TRUE(test.is_exact()) << lowest;
  }
}

TEST(IntegerKernels, MultiplyBytesWhateverTheirZeroPoint) {
  expect_exact(40, [](Case& test) {
    const int64_t taps = test.among({1, 1, 2, 3});
    const int64_t inputs = test.among({1, 3, 4, 7, 8, 13, 16, 31, 50});
    const DType dtype = test.any_type();
    const QuantizedConv op{{{{test.pick(1, 2), 1}, {1, 1}, {taps / 2, 0}, {0, taps / 2}}, 1, Layout::ChannelsLast},
                           {1, test.any_scale(dtype).zero_point},
                           {test.one_in(2) ? DType::Int32 : DType::UInt8, {3000, 100}}};
    const ValueId x = test.any_input(dtype, {test.pick(1, 2), test.pick(2, 9), test.pick(2, 30), inputs});
    const Tensor filter =
        random_tensor(test.rng, {test.among({3, 8, 16, 37}), inputs, taps, taps}, DType::UInt8, 1, 255);
    ValueIds operands(ProductOperand::WeightZeroPoint + 1, no_value);
    operands[ProductOperand::Input] = x;
    operands[ProductOperand::Weights] = test.builder.constant(filter);
    operands[ProductOperand::WeightZeroPoint] =
        test.builder.constant(random_tensor(test.rng, {}, DType::UInt8, 0, 255));
    test.graph.add_output(test.builder.add(op, operands));
    const bool as_int16 = test.uses("int16_conv") || test.uses("int16_pointwise");
    EXPECT_FALSE(as_int16 && runnable_kernels()[0]->integer->sum_rows != nullptr);
  });
}

TEST(IntegerKernels, MultiplyMatrices) { expect_exact(120, add_integer_matrix_product); }

TEST(IntegerKernels, AddSubtractAndMultiply) { expect_exact(200, add_integer_arithmetic); }

TEST(IntegerKernels, Pool) { expect_exact(150, add_integer_pooling); }

TEST(IntegerKernels, Mean) { expect_exact(80, add_integer_mean); }

TEST(IntegerKernels, LookUpQuantizeAndDequantize) { expect_exact(80, add_integer_conversions); }

TEST(IntegerKernels, RescaleEachChannelInOneStep) {
  expect_exact(30, [](Case& test) {
    Builder& builder = test.builder;
    const int64_t channels = test.pick(2, 70);
    const auto per_channel = [&] { return builder.constant(random_tensor(test.rng, {channels})); };
    const auto parameters = [&](ValueId x, DType dtype) {
      return ValueIds{x, builder.scalar(DType::Float32, test.any_scale(dtype).scale),
                      builder.constant(test.quantized(dtype, {}))};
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
