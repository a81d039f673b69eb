#include "compiler/quantize/statistics.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/runner.h"
#include "compiler/quantize/survey.h"
#include "runtime/ops/elementwise.h"

namespace plumb::quantize {
namespace {

/// Outside this range the function is flat, so quantised values spent there are wasted.
Range useful_domain(const Unary& unary) {
  const Range all = Range::everything();
  const auto low = static_cast<float>(unary.alpha > 0 ? std::min(-unary.beta / unary.alpha, 0.0) : all.low);
  const auto high = static_cast<float>(unary.alpha > 0 ? std::max((1 - unary.beta) / unary.alpha, 0.0) : all.high);
  switch (unary.kind) {
    case UnaryKind::Relu: return {0, all.high};
    case UnaryKind::HardSigmoid: return {low, high};
    case UnaryKind::HardSwish: return {low, all.high};
    case UnaryKind::Sigmoid: return {-8, 8};
    case UnaryKind::Tanh: return {-4, 4};
    case UnaryKind::Silu: return {-10, all.high};
    case UnaryKind::Gelu:
    case UnaryKind::GeluTanh: return {-4, all.high};
    default: return all;
  }
}

std::vector<Range> useful_domains(const Graph& graph) {
  std::vector<Range> domains(graph.value_count(), Range::everything());
  const std::vector<int> uses = count_uses(graph);
  for (const Node& node : graph.nodes()) {
    const auto* unary = node.op.as<Unary>();
    if (unary != nullptr && uses[node.inputs[0]] == 1) domains[node.inputs[0]] = useful_domain(*unary);
  }
  return domains;
}

}  // namespace

void ChannelStatistics::add(const Tensor& tensor, int axis) {
  const int64_t channels = tensor.dim(axis);
  peak.resize(channels);
  sum.resize(channels);
  sum_of_squares.resize(channels);
  if (tensor.size() == 0) return;
  count += tensor.size() / channels;
  const int64_t run = contiguous_strides(tensor.shape())[normalize_axis(axis, tensor.rank())];
  const std::span<const float> values = tensor.values<float>();
  for (int64_t start = 0, channel = 0; start < tensor.size(); start += run) {
    float largest = peak[channel];
    double total = 0;
    double squares = 0;
    for (const float value : values.subspan(start, run)) {
      if (!std::isfinite(value)) continue;
      largest = std::max(largest, std::abs(value));
      total += value;
      squares += static_cast<double>(value) * value;
    }
    peak[channel] = largest;
    sum[channel] += total;
    sum_of_squares[channel] += squares;
    if (++channel == channels) channel = 0;
  }
}

void ChannelStatistics::merge(const ChannelStatistics& other) {
  const size_t channels = std::max(peak.size(), other.peak.size());
  peak.resize(channels);
  sum.resize(channels);
  sum_of_squares.resize(channels);
  count += other.count;
  for (size_t i = 0; i < other.peak.size(); ++i) {
    peak[i] = std::max(peak[i], other.peak[i]);
    sum[i] += other.sum[i];
    sum_of_squares[i] += other.sum_of_squares[i];
  }
}

Statistics observe(const Graph& graph, const std::vector<WeightedLayer>& layers, std::vector<bool> watched,
                   const Data& data) {
  for (const ValueId input : graph.inputs()) watched[input] = graph.type(input).dtype == DType::Float32;
  std::vector<bool> tapped = watched;
  for (const WeightedLayer& layer : layers) {
    if (layer.weights) tapped[layer.x] = true;
  }
  const std::vector<Range> domains = useful_domains(graph);
  Survey survey;
  ValueIds taps;
  std::vector<int64_t> position(graph.value_count());
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    position[value] = std::ssize(taps);
    if (tapped[value]) taps.push_back(value);
    if (watched[value]) survey.ranges.push_back({position[value], domains[value]});
  }
  std::vector<NodeId> probed_layers;
  for (const WeightedLayer& layer : layers) {
    if (!layer.weights) continue;
    survey.channels.push_back({position[layer.x], layer.channel_axis});
    probed_layers.push_back(layer.node);
  }
  survey.graph = std::make_shared<const Graph>(with_outputs(graph, taps));

  Tally tally = conduct(survey, data);
  Statistics statistics{.samples = data.calibration_count()};
  for (size_t i = 0; i < survey.ranges.size(); ++i)
    statistics.tensors[taps[survey.ranges[i].output]] = std::move(tally.ranges[i]);
  for (size_t i = 0; i < probed_layers.size(); ++i)
    statistics.layer_inputs[probed_layers[i]] = std::move(tally.channels[i]);
  return statistics;
}

}  // namespace plumb::quantize
