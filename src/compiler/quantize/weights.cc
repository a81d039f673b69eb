#include "compiler/quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/integer/int16_sums.h"
#include "runtime/ops/weight_pairs.h"

namespace plumb::quantize {
namespace {

/// Leaves most of an int32 to the sum.
constexpr double largest_bias = 1 << 29;

/// The groups of a transposed convolution share their scales, which lie along the columns.
int64_t scale_count(const WeightedLayer& layer) { return layer.rows_are_outputs ? layer.rows : layer.columns; }

float int16_sum_scale(const std::vector<float>& weights) {
  float peak = 0;
  double sum = 0;
  for (const float weight : weights) {
    peak = std::max(peak, std::abs(weight));
    sum += std::abs(weight);
  }
  // Rounding adds up to half a step to each, or doubles it.
  const auto room = static_cast<double>(
      std::max<int64_t>(most_int16_weight_sum / 2, most_int16_weight_sum - std::ssize(weights) / 2 - 1));
  return std::max(peak / 127, static_cast<float>(sum / room));
}

std::vector<float> weight_scales(const WeightedLayer& layer, float input_scale, WeightLimit limit) {
  const int64_t count = scale_count(layer);
  std::vector<std::vector<float>> channels(count);
  const std::span<const float> weights = layer.weights.values<float>();
  layer.for_each_weight(
      [&](int64_t, int64_t out, int64_t at) { channels[out < count ? out : out % count].push_back(weights[at]); });
  std::vector<float> scales(count);
  for (int64_t i = 0; i < count; ++i)
    scales[i] =
        limit == WeightLimit::Pairs ? smallest_pairwise_scale(channels[i], layer.taps) : int16_sum_scale(channels[i]);
  // A channel that has died in training is all bias, which must still fit.
  for (int64_t out = 0; out < layer.outputs(); ++out) {
    const double needed = std::abs(layer.bias[out]) / largest_bias / input_scale;
    scales[out % count] = std::max({scales[out % count], static_cast<float>(needed), 1e-30F / input_scale, 1e-30F});
  }
  return scales;
}

}  // namespace

QuantizedWeights quantize_weights(const WeightedLayer& layer, float input_scale, const ChannelStatistics& input,
                                  bool corrects_bias, WeightLimit limit) {
  const std::vector<float> shared_scales = weight_scales(layer, input_scale, limit);
  std::vector<float> scales(layer.outputs());
  for (size_t out = 0; out < scales.size(); ++out) scales[out] = shared_scales[out % shared_scales.size()];

  Tensor quantized = Tensor::uninitialized(DType::Int8, layer.weights.shape());
  const std::span<int8_t> rounded = quantized.values<int8_t>();
  const std::span<const float> weights = layer.weights.values<float>();
  std::vector<double> summed_error(layer.outputs());
  layer.for_each_weight([&](int64_t in, int64_t out, int64_t at) {
    rounded[at] = static_cast<int8_t>(std::clamp(std::lrint(weights[at] / scales[out]), -127L, 127L));
    summed_error[out] += (static_cast<float>(rounded[at]) * scales[out] - weights[at]) * input.sum[in];
  });

  std::vector<int32_t> bias(layer.outputs());
  for (size_t out = 0; out < bias.size(); ++out) {
    const double error = corrects_bias && input.count > 0 ? summed_error[out] / static_cast<double>(input.count) : 0;
    scales[out] *= input_scale;
    const double steps = (layer.bias[out] - error) / scales[out];
    bias[out] = static_cast<int32_t>(std::lrint(std::clamp(steps, -2 * largest_bias, 2 * largest_bias)));
  }
  return {quantized, Tensor::from({scale_count(layer)}, shared_scales), layer.rows_are_outputs ? 0 : 1,
          Tensor::from({layer.outputs()}, bias), Tensor::from({layer.outputs()}, scales)};
}

}  // namespace plumb::quantize
