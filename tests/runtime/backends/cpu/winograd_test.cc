#include <algorithm>
#include <cmath>

#include "net.h"
#include "runtime/backends/cpu/isa.h"
#include "runtime/core/format.h"
#include "runtime/plan/executor.h"
#include "support/awkward_data.h"

namespace plumb::test {
namespace {

/// A channels-last convolution with a bias, and perhaps a residual and an activation.
struct Layer {
  Conv conv;
  Tensor input;
  Tensor filter;
  Tensor bias;
  Tensor residual;
  std::optional<UnaryKind> activation;
  bool residual_last = false;

  Graph graph() const {
    Graph graph;
    Builder build(graph);
    ValueId y = build.add(conv, {graph.add_input(Type::of(input)), build.constant(filter), build.constant(bias)});
    if (residual && !residual_last) y = build.binary(BinaryKind::Add, y, build.constant(residual));
    if (activation) y = build.unary(*activation, y, 0.1);
    if (residual && residual_last) y = build.binary(BinaryKind::Add, y, build.constant(residual));
    graph.add_output(y);
    return pack_weights(graph);
  }

  std::string step() const { return kernels_used(graph(), {input}).back(); }
  bool takes_winograd() const { return step().ends_with("winograd"); }

  Tensor run(const cpu::Kernels& kernels, int threads) const {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(cpu::make_backend(kernels, threads));
    std::vector<Tensor> outputs(1);
    Executor(std::make_shared<Graph>(graph()), std::move(backends)).run(std::vector{input}, outputs);
    return outputs[0];
  }

  /// For each output, the sum of its terms' magnitudes.
  Tensor magnitudes() const {
    const auto magnitude = [](const Tensor& x) {
      return x ? Op(Unary{UnaryKind::Abs}).evaluate(std::vector{x})[0] : x;
    };
    const Layer layer{conv, magnitude(input), magnitude(filter), magnitude(bias), magnitude(residual)};
    return interpret(layer.graph(), std::vector{layer.input})[0];
  }
};

Layer layer_of(Rng& rng, const Shape& input, int64_t outputs, const Ints& kernel, int64_t groups = 1) {
  Window window = Window::dense(std::ssize(kernel));
  for (size_t i = 0; i < kernel.size(); ++i) window.pads_begin[i] = window.pads_end[i] = (kernel[i] - 1) / 2;
  Shape filter{outputs, input.back() / groups};
  filter.insert(filter.end(), kernel.begin(), kernel.end());
  return {Conv{window, groups, Layout::ChannelsLast}, random_tensor(rng, input), random_tensor(rng, filter),
          Tensor::zeros(DType::Float32, {outputs})};
}

Layer random_layer(Rng& rng) {
  const auto between = [&](int64_t low, int64_t high) { return random_int(rng, low, high); };
  Layer layer;
  switch (between(0, 4)) {
    case 0: layer = layer_of(rng, {between(1, 2), between(8, 36), between(8, 36), between(16, 24)}, 32, {3, 3}); break;
    case 1: layer = layer_of(rng, {2, between(8, 20), between(8, 20), 48}, 2 * between(16, 32), {3, 3}, 2); break;
    case 2: layer = layer_of(rng, {2, between(100, 1200), 32}, 32, {3 + 2 * between(0, 3)}); break;
    case 3: layer = layer_of(rng, {1, between(8, 20), 24, 24}, 32, {5, 5}); break;
    default: layer = layer_of(rng, {1, 5, 6, 16, 24}, 32, {3, 3, 3}); break;
  }
  Window& window = layer.conv.window;
  if (layer.filter.rank() != 4 || layer.filter.dim(2) != 3) {
    window.dilations.back() = between(1, 2);
    window.pads_begin.back() = window.pads_end.back() = window.pads_end.back() * window.dilations.back();
    if (window.strides.size() > 1) window.strides.front() = between(1, 2);
  }
  if (between(0, 2) == 0) {
    const Shape shape = layer.magnitudes().shape();
    layer.bias = random_tensor(rng, {shape.back()});
    layer.residual = random_tensor(rng, shape);
    layer.activation = UnaryKind::LeakyRelu;
    layer.residual_last = between(0, 1) == 0;
  }
  return layer;
}

}  // namespace

TEST(Winograd, EachOutputIsAsRightAsItsOwnWindowAllows) {
  constexpr uint64_t cases = 60;
  uint64_t by_winograd = 0;
  for (uint64_t seed = 0; seed < cases; ++seed) {
    Rng rng(seed);
    Layer layer = random_layer(rng);
    layer.input = made_awkward(rng, layer.input, awkward_kinds[seed % std::size(awkward_kinds)]);
    by_winograd += layer.takes_winograd() ? 1 : 0;
    const Tensor wanted = interpret(layer.graph(), std::vector{layer.input})[0];
    const Tensor magnitudes = layer.magnitudes();
    const std::span<const float> want = wanted.values<float>();
    const std::span<const float> scales = magnitudes.values<float>();
    for (const cpu::Kernels* kernels : runnable_kernels()) {
      const Tensor result = layer.run(*kernels, 1 + static_cast<int>(seed % 3));
      const std::span<const float> got = result.values<float>();
      for (size_t i = 0; i < want.size(); ++i) {
        if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
        if (std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= 2e-5F * scales[i]) continue;
        FAIL() << format("seed {} on {}: element {} is {}, not {}", seed, kernels->name, i, got[i], want[i]);
      }
    }
  }
  EXPECT_GT(by_winograd, cases / 2);
}

TEST(Winograd, LeavesFiltersThatPromiseMoreToTheDirectForm) {
  using Change = float (*)(float weight, int64_t input, int64_t tap);
  const Change changes[] = {
      [](float weight, int64_t, int64_t) { return std::abs(weight); },
      [](float weight, int64_t, int64_t) { return std::round(8 * weight) / 4; },
      [](float weight, int64_t, int64_t tap) { return tap > 4 ? 0 : weight; },
      [](float weight, int64_t input, int64_t) { return input == 3 ? 0 : weight; },
      [](float weight, int64_t input, int64_t) { return input == 3 ? INFINITY : weight; },
  };
  for (const Change change : changes) {
    Rng rng(1);
    Layer layer = layer_of(rng, {1, 24, 24, 32}, 40, {3, 3});
    ASSERT_TRUE(layer.takes_winograd());
    // One such output among ordinary ones is enough.
    const std::span<float> weights = layer.filter.values<float>().subspan(size_t{37} * 32 * 9, size_t{32} * 9);
    for (int64_t i = 0; i < std::ssize(weights); ++i) weights[i] = change(weights[i], i / 9, i % 9);
    EXPECT_EQ(layer.step(), "conv");
  }
}

TEST(Winograd, TakesFiltersWithDeadChannels) {
  Rng rng(2);
  Layer layer = layer_of(rng, {1, 24, 24, 32}, 32, {3, 3});
  const std::span<float> weights = layer.filter.values<float>();
  for (int64_t i = 0; i < std::ssize(weights); ++i) weights[i] = i / 9 % 32 == 5 || i / 9 / 32 == 7 ? 0 : weights[i];
  EXPECT_TRUE(layer.takes_winograd());
}

TEST(Winograd, ACausalLayerKeepsEveryBitWhenTheFutureChanges) {
  constexpr int64_t length = 400;
  constexpr int64_t channels = 32;
  constexpr int64_t now = 201;
  for (const auto& [before, after] : {std::pair{2, 0}, {2, 2}, {0, 0}}) {
    Rng rng(3);
    Layer layer = layer_of(rng, {1, length, channels}, channels, {3});
    layer.conv.window.pads_begin = {before};
    layer.conv.window.pads_end = {after};
    const Tensor first = layer.run(*runnable_kernels()[0], 1);
    for (float& value : layer.input.values<float>().subspan((now + 2 - before) * channels)) value = 1 - value;
    const Tensor second = layer.run(*runnable_kernels()[0], 1);
    EXPECT_TRUE(
        std::ranges::equal(first.values<float>().first(now * channels), second.values<float>().first(now * channels)));
  }
}

}  // namespace plumb::test
