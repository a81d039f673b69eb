#include "tools/verify/diagnosis/noise.h"

#include <algorithm>

#include "compiler/passes/optimize.h"
#include "compiler/quantize/layer.h"
#include "compiler/quantize/runner.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/quantize.h"

namespace plumb {
namespace {

/// How a device rounds.
struct Device {
  /// Its calibrated ranges over those of this input. Symmetric ranges and scales of powers of two each waste up to a
  /// bit, and percentiles clip. 0 stands for fp16.
  float headroom = 0;
  bool scales_each_channel = true;
};

constexpr Device fp16_device = {};
constexpr Device int8_devices[] = {{1.1F}, {0.8F}, {2.3F}, {3.1F}, {1.4F, false}, {2, false}};

struct Extremes {
  float low = 0;
  float high = 0;
  float rms = 0;
};

bool is_unary(const Node* node, std::initializer_list<UnaryKind> kinds) {
  const auto* unary = node != nullptr ? node->op.as<Unary>() : nullptr;
  return unary != nullptr && std::ranges::find(kinds, unary->kind) != kinds.end();
}

/// The values that a device stores. A clamp is part of the node before it, and moving data rounds nothing.
ValueIds stored_values(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<bool> fused(graph.value_count());
  for (const Node& node : graph.nodes()) {
    if (is_unary(&node, {UnaryKind::Relu, UnaryKind::Clip}) && uses[node.inputs[0]] == 1) fused[node.inputs[0]] = true;
  }
  ValueIds values;
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const Node* node = graph.producer(value);
    const bool is_moved = node != nullptr && node->op.moves_only() && node->op.as<Concat>() == nullptr;
    if (graph.type(value).dtype == DType::Float32 && graph.constant(value) == nullptr && !is_moved &&
        (node == nullptr || !fused[value]))
      values.push_back(value);
  }
  return values;
}

Extremes extremes_of(const Tensor& tensor, const Node* producer) {
  Extremes extremes;
  double squares = 0;
  for (const float value : tensor.values<float>()) {
    extremes = {std::min(extremes.low, value), std::max(extremes.high, value)};
    squares += static_cast<double>(value) * value;
  }
  extremes.rms = static_cast<float>(std::sqrt(squares / static_cast<double>(std::max<int64_t>(tensor.size(), 1))));
  // Other inputs fill the whole range of a probability.
  const auto* softmax = producer != nullptr ? producer->op.as<Softmax>() : nullptr;
  if (is_unary(producer, {UnaryKind::Sigmoid, UnaryKind::HardSigmoid}) || (softmax != nullptr && !softmax->log))
    extremes.high = 1;
  return extremes;
}

Tensor rounded_weights(const quantize::WeightedLayer& layer, Device device) {
  if (device.headroom == 0) return convert(convert(layer.weights, DType::Float16), DType::Float32);
  Tensor rounded = layer.weights.clone();
  const std::span<float> weights = rounded.values<float>();
  std::vector<float> steps(layer.outputs(), 1e-30F);
  // Some devices give weights only 7 bits.
  const float levels = 127 / std::clamp(device.headroom * 0.65F, 1.0F, 2.0F);
  layer.for_each_weight(
      [&](int64_t, int64_t out, int64_t at) { steps[out] = std::max(steps[out], std::abs(weights[at]) / levels); });
  if (!device.scales_each_channel) std::ranges::fill(steps, std::ranges::max(steps));
  layer.for_each_weight(
      [&](int64_t, int64_t out, int64_t at) { weights[at] = std::rint(weights[at] / steps[out]) * steps[out]; });
  return rounded;
}

class Simulation {
 public:
  explicit Simulation(const Piece& piece) : graph_(simplify(piece.graph)), inputs_(piece.inputs) {
    for (quantize::WeightedLayer& layer : quantize::find_layers(graph_, {})) {
      if (layer.obstacle.empty()) layers_.emplace(layer.node, std::move(layer));
    }
    const ValueIds stored = stored_values(graph_);
    ValueIds taps = stored;
    taps.insert(taps.end(), graph_.outputs().begin(), graph_.outputs().end());
    quantize::Runner runner(graph_, taps);
    const std::vector<Tensor>& tensors = runner.run(inputs_);
    for (size_t i = 0; i < stored.size(); ++i)
      extremes_[stored[i]] = extremes_of(tensors[i], graph_.producer(stored[i]));
    for (size_t i = stored.size(); i < taps.size(); ++i) exact.push_back(to_doubles(tensors[i]));
  }

  std::vector<Values> run(Device device) const {
    Graph rounded;
    ValueMap map(graph_, rounded);
    Builder add(rounded);
    for (const ValueId input : graph_.inputs()) rounded.add_input(graph_.type(input));
    for (size_t i = 0; i < inputs_.size(); ++i)
      map.set(graph_.inputs()[i], store(add, rounded.inputs()[i], graph_.inputs()[i], device));
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      const Node& node = graph_.node(id);
      ValueIds operands = map.get(node.inputs);
      if (layers_.contains(id)) operands[1] = add.constant(rounded_weights(layers_.at(id), device));
      const ValueIds results = rounded.add_node(node.op, operands, node.origin);
      for (size_t i = 0; i < results.size(); ++i)
        map.set(node.outputs[i], store(add, results[i], node.outputs[i], device));
    }
    map.copy_outputs();
    quantize::Runner runner(rounded);
    std::vector<Values> outputs;
    for (const Tensor& output : runner.run(inputs_)) outputs.push_back(to_doubles(output));
    return outputs;
  }

  std::vector<Values> exact;

 private:
  /// The terms in each sum that gave a value, before any clamp.
  int64_t terms_of(ValueId value) const {
    if (is_unary(graph_.producer(value), {UnaryKind::Relu, UnaryKind::Clip})) value = graph_.producer(value)->inputs[0];
    const auto layer = layers_.find(graph_.value(value).producer);
    return layer == layers_.end() ? 0 : layer->second.weights.size() / layer->second.outputs();
  }

  ValueId store(Builder& add, ValueId result, ValueId value, Device device) const {
    if (!extremes_.contains(value)) return result;
    const auto [low, high, rms] = extremes_.at(value);
    const auto number = [&](double x) { return add.scalar(DType::Float32, x); };
    if (device.headroom == 0) {
      // As much error as summing in fp16 leaves.
      const double step = 0x1p-11 * std::sqrt(2.0 * static_cast<double>(terms_of(value))) * rms;
      if (std::isnormal(static_cast<float>(step))) {
        const ValueId steps = add.unary(UnaryKind::Round, add.binary(BinaryKind::Div, result, number(step)));
        result = add.binary(BinaryKind::Mul, steps, number(step));
      }
      return add.cast(add.cast(result, DType::Float16), DType::Float32);
    }
    // No converter quantises an attention mask with the scores, or clips an input that calibration has seen.
    if (!std::isnormal(rms) || low < -9000) return result;
    const float scale =
        (high - low) / 255 * (graph_.producer(value) == nullptr ? std::max(device.headroom, 1.0F) : device.headroom);
    const ValueId zero_point = add.scalar(DType::UInt8, std::round(255 * -low / (high - low)));
    const ValueId codes = add.add(Quantize{DType::UInt8}, {result, number(scale), zero_point});
    return add.add(Dequantize{}, {codes, number(scale), zero_point});
  }

  Graph graph_;
  const std::vector<Tensor>& inputs_;
  std::map<NodeId, quantize::WeightedLayer> layers_;
  std::map<ValueId, Extremes> extremes_;
};

/// A few simulated runs show the usual size of the noise, not its extreme, and less so the fewer values share it.
void allow(Noise& noise, const Gap& gap, size_t count, double most_rms = HUGE_VAL) {
  if (!std::isfinite(gap.rms) || gap.rms == 0) return;
  const double margin = std::min(1.5 + 4 / std::sqrt(gap.spread), most_rms / gap.rms);
  const double moved_share = static_cast<double>(gap.moved) / static_cast<double>(count);
  noise = {std::max(noise.rms, margin * gap.rms), std::max(noise.worst, 2 * margin * gap.worst),
           std::max(noise.simulated_rms, std::min(margin, 1.0) * gap.rms),
           noise.rms == 0 ? moved_share : std::min(noise.moved_share, moved_share)};
}

void at_least(Noise& noise, double rms, double worst) {
  noise = {std::max(noise.rms, rms), std::max(noise.worst, worst), std::max(noise.simulated_rms, rms),
           noise.moved_share};
}

}  // namespace

std::vector<Noises> simulate_noise(const Piece& piece) {
  std::vector<Noises> all(piece.graph.outputs().size());
  const Simulation simulation(piece);
  const auto measure = [&](Device device, const auto& record) {
    std::vector<Values> outputs = unless_refused([&] { return simulation.run(device); });
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].size() == simulation.exact[i].size())
        record(all[i], gap_between(outputs[i], simulation.exact[i]), outputs[i]);
    }
  };
  measure(fp16_device, [](Noises& noises, const Gap& gap, Values& values) {
    allow(noises.fp16, gap, values.size());
    allow(noises.int8, gap, values.size());
    if (!std::isfinite(gap.worst)) noises.overflowing = std::move(values);
  });
  for (const Device& device : int8_devices) {
    measure(device, [&](Noises& noises, const Gap& gap, const Values& values) {
      // One scale for all of a layer's weights ruins some models, and that would then excuse anything. This is 12 dB.
      allow(noises.int8, gap, values.size(), device.scales_each_channel ? HUGE_VAL : gap.signal / 4);
      if (&device == int8_devices) noises.least_int8_rms = gap.rms;
    });
  }
  for (size_t i = 0; i < all.size(); ++i) {
    const DType dtype = piece.graph.type(piece.graph.outputs()[i]).dtype;
    // A simulated rounding may have been lucky.
    const Gap size = gap_between(simulation.exact[i], simulation.exact[i]);
    if (is_float(dtype)) {
      at_least(all[i].fp16, 0x1p-11 * size.signal, 0x1p-10 * size.scale);
      at_least(all[i].int8, size.signal / 128, size.scale / 64);
    }
    // Correct runtimes requantise differently, and a deep model makes several steps of that.
    if (dtype == DType::Int8 || dtype == DType::UInt8) at_least(all[i].int8, 3, 8);
  }
  return all;
}

}  // namespace plumb
