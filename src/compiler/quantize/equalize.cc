#include "compiler/quantize/equalize.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/source_names.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/pool.h"

namespace plumb::quantize {
namespace {

/// A channel is divided by its factor, and the weights that read it are multiplied.
using Factors = std::vector<float>;
using Readers = std::vector<const WeightedLayer*>;

/// The noise that rounding the input and the weights is expected to add to the readers' results, up to a constant.
double expected_noise(const Readers& readers, const ChannelStatistics& input, const Factors& factors) {
  double peak = 0;
  double power = 0;
  for (size_t c = 0; c < factors.size(); ++c) peak = std::max<double>(peak, input.peak[c] / factors[c]);
  double noise = 0;
  for (const WeightedLayer* layer : readers) {
    std::vector<float> weight_peak(layer->outputs());
    std::vector<double> input_power(layer->outputs());
    std::vector<double> powers(factors.size());
    for (size_t c = 0; c < factors.size(); ++c) {
      powers[c] = input.sum_of_squares[c] / static_cast<double>(input.count) / factors[c] / factors[c];
    }
    const std::span<const float> weights = layer->weights.values<float>();
    layer->for_each_weight([&](int64_t in, int64_t out, int64_t at) {
      const float weight = weights[at] * factors[in];
      power += static_cast<double>(weight) * weight;
      weight_peak[out] = std::max(weight_peak[out], std::abs(weight));
      input_power[out] += powers[in];
    });
    for (size_t out = 0; out < weight_peak.size(); ++out)
      noise += input_power[out] * weight_peak[out] * weight_peak[out];
  }
  return noise + power * peak * peak;
}

/// A channel that calibration never saw active is taken for a typical one.
std::vector<float> without_zeros(std::vector<float> peaks) {
  std::vector<float> live;
  std::copy_if(peaks.begin(), peaks.end(), std::back_inserter(live), [](float peak) { return peak > 0; });
  std::sort(live.begin(), live.end());
  for (float& peak : peaks) {
    peak = live.empty() ? 1 : std::max(peak > 0 ? peak : live[live.size() / 2], live.back() * 1e-6F);
  }
  return peaks;
}

/// One that splits the imbalance between input and weights, and one that leaves it all to the weights.
std::vector<Factors> candidate_factors(const Readers& readers, const ChannelStatistics& input) {
  std::vector<float> weight_peaks(input.peak.size());
  for (const WeightedLayer* layer : readers) {
    const std::span<const float> weights = layer->weights.values<float>();
    layer->for_each_weight(
        [&](int64_t in, int64_t, int64_t at) { weight_peaks[in] = std::max(weight_peaks[in], std::abs(weights[at])); });
  }
  weight_peaks = without_zeros(std::move(weight_peaks));
  const std::vector<float> peaks = without_zeros(input.peak);
  const float largest = *std::max_element(peaks.begin(), peaks.end());
  // One channel's peak is a poor guess at its future, so a raised channel keeps room to double.
  constexpr float headroom = 2;
  std::vector<Factors> candidates(2, Factors(peaks.size()));
  for (size_t c = 0; c < peaks.size(); ++c) {
    candidates[0][c] = std::sqrt(peaks[c] / largest) / std::sqrt(weight_peaks[c]);
    candidates[1][c] = std::clamp(headroom * peaks[c] / largest, 1.0F / 64, 1.0F);
  }
  const float top = *std::max_element(candidates[0].begin(), candidates[0].end());
  for (float& factor : candidates[0]) factor /= top;
  return candidates;
}

/// Empty unless they divide the noise by `least_gain`.
Factors best_factors(const Readers& readers, const ChannelStatistics& input, double least_gain) {
  if (input.count == 0) return {};
  double least = expected_noise(readers, input, Factors(input.peak.size(), 1)) / least_gain;
  Factors best;
  for (Factors& factors : candidate_factors(readers, input)) {
    const double noise = expected_noise(readers, input, factors);
    if (noise < least) {
      least = noise;
      best = std::move(factors);
    }
  }
  return best;
}

/// Whether f(a x) = a f(x) for a positive factor on each channel.
bool passes_factors(const Op& op, int channel) {
  if (const auto* unary = op.as<Unary>()) return unary->kind == UnaryKind::Relu || unary->kind == UnaryKind::LeakyRelu;
  const auto* pool = op.as<Pool>();
  if (pool == nullptr || pool->with_indices) return false;
  const int rank = pool->window.spatial_rank() + 2;
  return channel_axis(rank, pool->layout) - rank == channel;
}

class Equalizer {
 public:
  Equalizer(const Graph& graph, const std::vector<WeightedLayer>& layers) : graph_(graph), uses_(count_uses(graph)) {
    for (const WeightedLayer& layer : layers) {
      if (!layer.obstacle.empty()) continue;
      layers_[layer.node] = &layer;
      readers_[{layer.x, layer.channel_axis}].push_back(&layer);
    }
  }

  bool choose(const Statistics& statistics, const Int8Placement& placement) {
    for (const auto& [input, readers] : readers_) {
      const auto [x, axis] = input;
      const ValueIds chain = std::ssize(readers) == uses_[x] ? chain_from_layer(x, axis) : ValueIds();
      const bool is_free = !chain.empty() || !placement.only_int8[x];
      const bool is_product = graph_.node(readers[0]->node).op.as<MatMul>() != nullptr;
      if (!is_free && (!is_product || graph_.producer(x) == nullptr)) continue;
      const Factors factors = best_factors(readers, statistics.layer_inputs.at(readers[0]->node), is_free ? 1.5 : 3);
      if (factors.empty()) continue;
      for (const WeightedLayer* reader : readers) input_factors_[reader->node] = factors;
      if (chain.empty()) continue;
      output_factors_[graph_.value(chain.back()).producer] = factors;
      for (const ValueId value : chain) rescaled_[value] = no_value;
    }
    return !input_factors_.empty();
  }

  Graph rewrite() {
    for (const ValueId input : graph_.inputs()) map_.copy_as_input(input);
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      const Node& node = graph_.node(id);
      ValueIds inputs;
      if (input_factors_.contains(id) || output_factors_.contains(id)) {
        inputs = scaled_operands(*layers_.at(id));
      } else {
        for (const ValueId input : node.inputs) inputs.push_back(mapped(input));
      }
      const ValueIds outputs = result_.add_node(node.op, std::move(inputs), node.origin);
      if (rescaled_.contains(node.outputs[0])) {
        rescaled_[node.outputs[0]] = outputs[0];
        for (SourceTensor source : graph_.value(node.outputs[0]).sources) {
          source.name += equalized_suffix;
          result_.add_source(outputs[0], std::move(source));
        }
      } else {
        map_.set(node.outputs, outputs);
      }
    }
    map_.copy_outputs();
    return std::move(result_);
  }

 private:
  /// The values from `x` back to a layer's result, if factors pass from there to here and nothing else sees them.
  ValueIds chain_from_layer(ValueId x, int axis) const {
    for (ValueIds chain = {x};; chain.push_back(graph_.producer(chain.back())->inputs[0])) {
      const Value& value = graph_.value(chain.back());
      if (value.producer == no_node || (chain.size() > 1 && uses_[chain.back()] != 1)) return {};
      if (layers_.contains(value.producer))
        return layers_.at(value.producer)->channel_axis == axis ? chain : ValueIds();
      if (!passes_factors(graph_.node(value.producer).op, axis)) return {};
    }
  }

  ValueId mapped(ValueId value) { return rescaled_.contains(value) ? rescaled_.at(value) : map_.get(value); }

  ValueId divided_input(const WeightedLayer& layer, Factors factors) {
    if (rescaled_.contains(layer.x)) return mapped(layer.x);
    const auto [entry, is_new] = divided_.try_emplace({layer.x, layer.channel_axis});
    if (!is_new) return entry->second;
    for (float& factor : factors) factor = 1 / factor;
    Shape shape(-layer.channel_axis, 1);
    shape[0] = std::ssize(factors);
    const auto times = [&](ValueId a, ValueId b) { return result_.add_node(Binary{BinaryKind::Mul}, {a, b})[0]; };
    const ValueId constant = result_.add_constant(Tensor::from(shape, factors));
    const ValueId gate = gate_of(layer);
    if (gate == no_value) return entry->second = times(mapped(layer.x), constant);
    const Node& product = *graph_.producer(layer.x);
    const ValueId image = mapped(product.inputs[product.inputs[0] == gate ? 1 : 0]);
    const ValueId result = result_.add_node(product.op, {image, times(mapped(gate), constant)}, product.origin)[0];
    return entry->second = result;
  }

  /// Where the input is an image times one number for each channel, as in squeeze-and-excite, those take the factors.
  ValueId gate_of(const WeightedLayer& layer) const {
    const Node* node = graph_.producer(layer.x);
    const auto* binary = node != nullptr ? node->op.as<Binary>() : nullptr;
    if (binary == nullptr || binary->kind != BinaryKind::Mul || uses_[layer.x] != 1 ||
        node->inputs[0] == node->inputs[1])
      return no_value;
    for (const ValueId input : node->inputs) {
      const std::optional<Shape>& shape = graph_.type(input).shape;
      if (shape && shape->size() == 4 && layer.channel_axis == -3 && (*shape)[2] == 1 && (*shape)[3] == 1) return input;
    }
    return no_value;
  }

  ValueIds scaled_operands(const WeightedLayer& layer) {
    const bool scales_input = input_factors_.contains(layer.node);
    const Factors in = scales_input ? input_factors_.at(layer.node) : Factors(layer.inputs(), 1);
    const Factors out =
        output_factors_.contains(layer.node) ? output_factors_.at(layer.node) : Factors(layer.outputs(), 1);
    Tensor weights = layer.weights.clone();
    const std::span<float> values = weights.values<float>();
    layer.for_each_weight([&](int64_t i, int64_t o, int64_t at) { values[at] *= in[i] / out[o]; });
    std::vector<float> bias = layer.bias;
    for (size_t o = 0; o < bias.size(); ++o) bias[o] /= out[o];
    return {scales_input ? divided_input(layer, in) : mapped(layer.x), result_.add_constant(std::move(weights)),
            result_.add_constant(Tensor::from({layer.outputs()}, bias))};
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::map<NodeId, const WeightedLayer*> layers_;
  std::map<std::pair<ValueId, int>, Readers> readers_;
  std::map<NodeId, Factors> input_factors_;
  std::map<NodeId, Factors> output_factors_;
  /// These hold other numbers than the source's tensors, so they go past `map_` and their names are marked.
  std::map<ValueId, ValueId> rescaled_;
  std::map<std::pair<ValueId, int>, ValueId> divided_;
  Graph result_;
  ValueMap map_{graph_, result_};
};

}  // namespace

ValueId equalizing_factors(const Graph& graph, ValueId x) {
  for (int depth = 0; depth < 2 && graph.value(x).sources.empty(); ++depth) {
    const Node* node = graph.producer(x);
    const auto* binary = node != nullptr ? node->op.as<Binary>() : nullptr;
    if (binary == nullptr || binary->kind != BinaryKind::Mul) break;
    x = node->inputs[1];
    if (graph.constant(x) != nullptr) return node->origin.empty() ? x : no_value;
  }
  return no_value;
}

std::optional<Graph> equalize(const Graph& graph, const std::vector<WeightedLayer>& layers,
                              const Statistics& statistics, const Int8Placement& placement) {
  Equalizer equalizer(graph, layers);
  if (!equalizer.choose(statistics, placement)) return std::nullopt;
  return equalizer.rewrite();
}

}  // namespace plumb::quantize
