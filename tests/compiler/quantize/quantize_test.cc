#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

#include "compiler/passes/optimize.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/error_meter.h"
#include "compiler/quantize/quantizer.h"
#include "compiler/quantize/weights.h"
#include "plumb/device_io.h"
#include "plumb/session.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/weight_pairs.h"
#include "runtime/session/model_access.h"
#include "support/networks.h"
#include "support/random_graph.h"

namespace plumb::quantize {
namespace {

std::vector<float> normal_values(size_t count) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

/// On the inputs at several volumes.
Int8Options calibrated_on(const Network& network, const std::vector<Tensor>& inputs) {
  const auto read = [&](int64_t index) {
    NamedTensors sample;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Tensor& input = sample[network.signature.inputs[i].name] = inputs[i].clone();
      if (input.dtype() != DType::Float32) continue;
      for (float& value : input.values<float>()) value *= static_cast<float>(index + 1) / 4;
    }
    return sample;
  };
  return {.calibration = {4, read}, .method = CalibrationMethod::MinMax, .validation = {4, read}};
}

double kept_by(const std::vector<Tensor>& got, const std::vector<Tensor>& want) {
  std::vector<Int8Output> outputs;
  for (size_t i = 0; i < got.size(); ++i) {
    ErrorMeter meter;
    meter.add(got[i], want[i]);
    outputs.push_back(meter.result());
  }
  for (Int8Output& output : outputs) output.worst_slice_sqnr_db = output.sqnr_db;
  return floor_margin(outputs);
}

TEST(Histogram, MethodsClipAnOutlierWhateverTheOrder) {
  const std::vector<float> values = normal_values(200'000);
  const std::vector<float> outlier = {30};
  Histogram first;
  Histogram last;
  first.add(outlier);
  first.add(values);
  last.add(values);
  last.add(outlier);
  EXPECT_EQ(first.extremes().high, 30);
  EXPECT_EQ(first.least_error_range().high, last.least_error_range().high);
  // 99% of a normal distribution lies within 2.576 deviations.
  EXPECT_NEAR(last.percentile_range(99).high, 2.576, 0.03);
  EXPECT_NEAR(last.share_outside(last.percentile_range(99)), 0.01, 0.001);
  EXPECT_LT(last.least_error_range().high, 30);
  EXPECT_NEAR(last.least_divergence_range().high, 5, 2);
}

TEST(Weights, PairsStayExactAndTheBiasTakesOffTheMeanError) {
  WeightedLayer layer{.weights = Tensor::from({1, 64}, normal_values(64)),
                      .bias = {0.5F},
                      .rows = 1,
                      .columns = 64,
                      .rows_are_outputs = true};
  ChannelStatistics input;
  input.add(Tensor::from({1, 64}, std::vector<float>(64, 3)), -1);
  const QuantizedWeights stored = quantize_weights(layer, 0.01F, input, true, WeightLimit::Pairs);
  const std::span<const int8_t> quantized = stored.quantized.values<int8_t>();
  double error = stored.bias.values<int32_t>()[0] * static_cast<double>(stored.bias_scales.values<float>()[0]) - 0.5;
  for (size_t i = 0; i < 64; ++i) {
    EXPECT_LE(std::abs(quantized[i] + quantized[i ^ 1U]), largest_pair_sum);
    error +=
        3.0 * (quantized[i] * static_cast<double>(stored.scales.values<float>()[0]) - layer.weights.values<float>()[i]);
  }
  EXPECT_LT(std::abs(error), stored.bias_scales.values<float>()[0]);
}

TEST(Quantizer, RandomGraphsKeepTheirFloatValuesAndThenTheFloor) {
  int quantized = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const test::RandomCase made =
        test::random_case(seed, {seed % 3 == 0 ? test::GraphFamily::Sequences : test::GraphFamily::Images});
    const Network network = test::network_around(*made.graph);
    // Its samples would all be the same.
    if (std::ranges::find(made.inputs, DType::Float32, &Tensor::dtype) == made.inputs.end()) continue;
    const Int8Options options = calibrated_on(network, made.inputs);
    const Calibrated model = calibrate(simplify(*made.graph), Data(network, options), options, seed % 2 == 0);
    EXPECT_GT(kept_by(interpret(model.graph, made.inputs), made.expected), 70);
    try {
      const Network result = quantize_network(network, options, [](const std::string&) {});
      // The plain QDQ graph rounds a few values otherwise than the integer kernels that were measured.
      EXPECT_GT(kept_by(interpret(*result.graph, made.inputs), made.expected), options.min_sqnr_db - 2);
      ++quantized;
    } catch (const AccuracyError& error) {
      EXPECT_LT(floor_margin(error.report().outputs), 0);
    }
  }
  EXPECT_GT(quantized, 50);
}

TEST(DeviceIo, PaddedRowsGiveTheSameAnswer) {
  Graph graph;
  graph.add_output(graph.add_input({DType::Float32, Shape{unknown_dim, 2, 2, 1}}));
  const Model model = make_model(test::network_around(std::move(graph)));
  const std::string& name = model.signature().inputs[0].name;
  std::vector<float> buffer = {1, 2, -9, 3, 4, -9};
  Session session(with_padded_rows(model, name, 1, 12));
  const Tensor result = session.run({Tensor::borrow(DType::Float32, {1, 2, 3}, buffer.data())})[0];
  EXPECT_EQ(result.shape(), (Shape{1, 2, 2, 1}));
  EXPECT_EQ(std::vector(result.values<float>().begin(), result.values<float>().end()),
            (std::vector<float>{1, 2, 3, 4}));
  EXPECT_THROW(with_padded_rows(model, name, 1, 4), Error);
  EXPECT_THROW(with_padded_rows(model, name, 3, 12), Error);
}

TEST(DeviceIo, AnOutputGoesIntoTheCallersPaddedRows) {
  Graph graph;
  graph.add_output(
      Builder(graph).unary(UnaryKind::Neg, graph.add_input({DType::Float32, Shape{unknown_dim, 2, 2, 1}})));
  const Model model = make_model(test::network_around(std::move(graph)));
  const std::string& name = model.signature().outputs[0].name;
  const std::array inputs = {Tensor::from<float>({1, 2, 2, 1}, {1, 2, 3, 4})};
  for (const int row_axis : {1, 2}) {
    std::vector<float> buffer(row_axis == 1 ? 6 : 12, 9);
    std::array outputs = {
        Tensor::borrow(DType::Float32, row_axis == 1 ? Shape{1, 2, 3} : Shape{1, 2, 2, 3}, buffer.data())};
    Session(with_padded_rows(model, name, row_axis, 12)).run_into(inputs, outputs);
    EXPECT_EQ(buffer, (row_axis == 1 ? std::vector<float>{-1, -2, 0, -3, -4, 0}
                                     : std::vector<float>{-1, 0, 0, -2, 0, 0, -3, 0, 0, -4, 0, 0}));
  }
  EXPECT_THROW(with_padded_rows(model, name, 1, 4), Error);
  EXPECT_THROW(with_padded_rows(model, "absent", 1, 12), Error);
}

}  // namespace
}  // namespace plumb::quantize
