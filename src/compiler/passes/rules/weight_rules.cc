#include <algorithm>
#include <cmath>

#include "compiler/passes/rules/affine.h"
#include "compiler/passes/rules/match.h"
#include "compiler/passes/rules/rules.h"
#include "runtime/core/convert.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/exactness.h"
#include "runtime/ops/matmul.h"

namespace plumb::passes {
namespace {

using PerChannel = std::vector<double>;

/// A Conv, ConvTranspose or MatMul with constant float32 weights and bias. Its weights are [rows, columns, taps]: the
/// rows are the channels of one side, and the columns are the other side's channels in the row's group.
struct LinearLayer {
  Op op;
  ValueId x = no_value;
  ValueId weights = no_value;
  ValueId bias = no_value;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t groups = 1;
  bool rows_are_outputs = false;
  /// Of the input and the output alike, counted from the end.
  int channel_axis = -1;

  int64_t inputs() const { return rows_are_outputs ? columns * groups : rows; }
  int64_t outputs() const { return rows_are_outputs ? rows : columns * groups; }
  int64_t first_column_channel(int64_t row) const { return row / (rows / groups) * columns; }
};

std::optional<LinearLayer> read_layer(const Rewriter& graph, NodeOf<Op> node) {
  if (!node) return {};
  const auto* conv = node->as<Conv>();
  const auto* transposed = node->as<ConvTranspose>();
  const bool matrix = node->as<MatMul>() != nullptr && graph.rank(node.input(1)) == 2;
  if (conv == nullptr && transposed == nullptr && !matrix) return {};
  LinearLayer layer{*node, node.input(0), node.input(1), node.input(2)};
  if (!graph.is_constant(layer.weights) || (layer.bias != no_value && !graph.is_constant(layer.bias))) return {};
  const Type type = graph.type(layer.weights);
  if (type.dtype != DType::Float32 || element_count(*type.shape) == 0) return {};
  layer.rows = type.dim(0);
  layer.columns = type.dim(1);
  layer.rows_are_outputs = conv != nullptr;
  if (!matrix) {
    layer.groups = conv != nullptr ? conv->groups : transposed->groups;
    layer.channel_axis = channel_axis(type.rank(), conv != nullptr ? conv->layout : transposed->layout) - type.rank();
  }
  return layer;
}

/// One number for each channel, if `constant` varies along no other axis. Empty for a null constant.
std::optional<PerChannel> per_channel(const Tensor& constant, int axis, int64_t channels) {
  if (!constant) return PerChannel();
  if (constant.size() == 1) return PerChannel(channels, constant.values<double>()[0]);
  if (constant.size() != channels || constant.rank() < -axis || constant.dim(axis) != channels) return {};
  return to_doubles(constant);
}

/// An affine map of the channels of a layer's input or output.
struct ChannelMap {
  PerChannel scale;
  PerChannel shift;
};

std::optional<ChannelMap> read_channel_map(const Rewriter& graph, const Affine& affine, const LinearLayer& layer,
                                           int64_t channels) {
  // Each user of shared weights would get its own scaled copy.
  constexpr int64_t most_copied = 1 << 16;
  const Shape shape = *graph.type(layer.weights).shape;
  if (affine.scale && graph.graph().constant(layer.weights)->format() != nullptr) return {};
  if (affine.scale && graph.uses(layer.weights) > 1 && element_count(shape) > most_copied) return {};
  for (const Tensor& constant : {affine.scale, affine.shift}) {
    if (constant && !broadcasts_into(Type::of(constant), graph.type(affine.x))) return {};
  }
  std::optional<PerChannel> scale = per_channel(affine.scale, layer.channel_axis, channels);
  std::optional<PerChannel> shift = per_channel(affine.shift, layer.channel_axis, channels);
  if (!scale || !shift) return {};
  return ChannelMap{std::move(*scale), std::move(*shift)};
}

ValueId scaled_weights(Rewriter& graph, const LinearLayer& layer, const PerChannel& scale, bool by_row) {
  if (scale.empty()) return layer.weights;
  const Tensor weights = graph.graph().constant(layer.weights)->tensor();
  Tensor result = Tensor::uninitialized(DType::Float32, weights.shape());
  const int64_t runs = by_row ? 1 : layer.columns;
  const int64_t run_length = weights.size() / layer.rows / runs;
  const float* from = weights.values<float>().data();
  float* to = result.values<float>().data();
  for (int64_t row = 0; row < layer.rows; ++row) {
    const double* factors = &scale[by_row ? row : layer.first_column_channel(row)];
    for (int64_t run = 0; run < runs; ++run) {
      const double factor = factors[run];
      for (int64_t i = 0; i < run_length; ++i) *to++ = static_cast<float>(*from++ * factor);
    }
  }
  return graph.constant(std::move(result));
}

PerChannel bias_of(const Rewriter& graph, const LinearLayer& layer) {
  return layer.bias == no_value ? PerChannel(layer.outputs())
                                : to_doubles(graph.graph().constant(layer.bias)->tensor());
}

ValueId add_bias(Rewriter& graph, const PerChannel& bias) {
  return graph.constant(convert(Tensor::from<double>({std::ssize(bias)}, bias), DType::Float32));
}

/// Whether the sums can be exact: for all outputs or, where exactness is asked for, for any.
bool has_exact_sums(const Rewriter& graph, const LinearLayer& layer) {
  const Tensor weights = graph.graph().constant(layer.weights)->tensor();
  const std::span<const float> values = weights.values<float>();
  if (!graph.must_be_exact()) return std::all_of(values.begin(), values.end(), is_short_fraction);
  enum class Output : uint8_t { Dead, Exact, Rounded };
  std::vector<Output> outputs(layer.outputs(), Output::Dead);
  const int64_t taps = weights.size() / layer.rows / layer.columns;
  const float* weight = values.data();
  for (int64_t row = 0; row < layer.rows; ++row) {
    const int64_t first = layer.first_column_channel(row);
    for (int64_t column = 0; column < layer.columns; ++column, weight += taps) {
      Output& output = outputs[layer.rows_are_outputs ? row : first + column];
      for (int64_t tap = 0; tap < taps && output != Output::Rounded; ++tap) {
        if (weight[tap] != 0) output = is_short_fraction(weight[tap]) ? Output::Exact : Output::Rounded;
      }
    }
  }
  return std::find(outputs.begin(), outputs.end(), Output::Exact) != outputs.end();
}

/// Whether the layer's sums would round, with `map` in its weights and bias, where they did not before.
bool spoils_exact_sums(const Rewriter& graph, const LinearLayer& layer, const ChannelMap& map) {
  const auto is_power_of_two = [](double value) {
    return value != 0 && std::abs(value) == std::ldexp(1.0, std::ilogb(value));
  };
  const bool harmless = std::all_of(map.scale.begin(), map.scale.end(), is_power_of_two) &&
                        std::all_of(map.shift.begin(), map.shift.end(), is_short_fraction);
  return !harmless && has_exact_sums(graph, layer);
}

/// scale * layer(x) + shift: BatchNorm, a bias or a scale.
Replacement fold_into_layer_before(Rewriter& graph, NodeOf<Binary> node) {
  const ValueId result = node.input(graph.is_constant(node.input(0)) ? 1 : 0);
  const std::optional<LinearLayer> layer = read_layer(graph, graph.fusable<Op>(result));
  const std::optional<Affine> affine = layer ? read_affine(graph, node) : std::nullopt;
  const auto map = affine ? read_channel_map(graph, *affine, *layer, layer->outputs()) : std::nullopt;
  if (!map || spoils_exact_sums(graph, *layer, *map)) return {};
  PerChannel bias = bias_of(graph, *layer);
  for (size_t i = 0; i < map->scale.size(); ++i) bias[i] *= map->scale[i];
  for (size_t i = 0; i < map->shift.size(); ++i) bias[i] += map->shift[i];
  const bool has_bias = layer->bias != no_value || !map->shift.empty();
  return graph.add(layer->op, {layer->x, scaled_weights(graph, *layer, map->scale, layer->rows_are_outputs),
                               has_bias ? add_bias(graph, bias) : no_value});
}

/// layer(scale * x). A shift stays where it is: if it takes away a large mean, the sums would lose the digits of x.
Replacement fold_into_layer_after(Rewriter& graph, NodeOf<Op> node) {
  const auto before = graph.fusable<Binary>(node.input(0));
  const std::optional<LinearLayer> layer = before ? read_layer(graph, node) : std::nullopt;
  const std::optional<Affine> affine = layer ? read_affine(graph, before) : std::nullopt;
  if (!affine || affine->shift) return {};
  const std::optional<ChannelMap> map = read_channel_map(graph, *affine, *layer, layer->inputs());
  if (!map || spoils_exact_sums(graph, *layer, *map)) return {};
  return graph.add(layer->op,
                   {affine->x, scaled_weights(graph, *layer, map->scale, !layer->rows_are_outputs), layer->bias});
}

}  // namespace

Rules weight_rules() { return {on<Binary, fold_into_layer_before>, on<Op, fold_into_layer_after>}; }

}  // namespace plumb::passes
