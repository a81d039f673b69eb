#include "compiler/quantize/survey.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/passes/optimize.h"
#include "compiler/quantize/calibrate.h"
#include "support/networks.h"
#include "support/random_graph.h"

namespace plumb::quantize {
namespace {

constexpr int64_t sample_count = 7;

/// The case's inputs at several magnitudes, of which the first is zero.
Samples scaled_samples(const Network& network, const std::vector<Tensor>& inputs) {
  return {sample_count, [&](int64_t index) {
            NamedTensors sample;
            for (size_t i = 0; i < inputs.size(); ++i) {
              Tensor& tensor = sample[network.signature.inputs[i].name] = inputs[i].clone();
              if (tensor.dtype() != DType::Float32) continue;
              for (float& value : tensor.values<float>()) value *= 0.1F * static_cast<float>(index * index);
            }
            return sample;
          }};
}

/// Three workers, which report in reverse.
Workers three_workers(const Samples& samples) {
  return [&](std::span<const std::byte> job, const Ints& held_out, const TallySink& merge) {
    for (Ints share : {Ints{5, 6}, Ints{1, 2, 3, 4}, Ints{0}}) {
      std::erase_if(share, [&](int64_t index) { return std::count(held_out.begin(), held_out.end(), index) > 0; });
      merge(SurveyJob(job).tally(samples, share));
    }
  };
}

void expect_same(const Histogram& got, const Histogram& want) {
  for (const double percent : {50.0, 99.0, 100.0}) {
    const Range range = want.percentile_range(percent);
    EXPECT_EQ(got.percentile_range(percent).low, range.low);
    EXPECT_EQ(got.percentile_range(percent).high, range.high);
    EXPECT_EQ(got.share_outside(range), want.share_outside(range));
  }
}

void expect_same(const ChannelStatistics& got, const ChannelStatistics& want) {
  EXPECT_EQ(got.count, want.count);
  ASSERT_EQ(got.peak, want.peak);
  for (size_t i = 0; i < want.peak.size(); ++i) {
    EXPECT_NEAR(got.sum[i], want.sum[i], 1e-12 * want.peak[i] * static_cast<double>(want.count));
    EXPECT_NEAR(got.sum_of_squares[i], want.sum_of_squares[i], 1e-12 * want.sum_of_squares[i]);
  }
}

TEST(Survey, WorkersGatherWhatOneProcessDoes) {
  size_t layers = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    const test::RandomCase made =
        test::random_case(seed, {seed % 3 == 0 ? test::GraphFamily::Sequences : test::GraphFamily::Images});
    const Network network = test::network_around(*made.graph);
    const Int8Options options = {.calibration = scaled_samples(network, made.inputs)};
    const auto gather = [&](const Workers& workers) {
      return calibrate(simplify(*made.graph), Data(network, options, workers), options, false).statistics;
    };
    const Statistics want = gather(nullptr);
    const Statistics got = gather(three_workers(options.calibration));
    for (const auto& [value, histogram] : want.tensors) expect_same(got.tensors.at(value), histogram);
    for (const auto& [node, channels] : want.layer_inputs) expect_same(got.layer_inputs.at(node), channels);
    layers += want.layer_inputs.size();
  }
  EXPECT_GT(layers, 20);
}

TEST(Survey, AJobThatIsCutShortIsRefused) {
  const std::vector<std::byte> job(12, std::byte{0xff});
  EXPECT_THROW(SurveyJob{job}, Error);
}

}  // namespace
}  // namespace plumb::quantize
