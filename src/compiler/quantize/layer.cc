#include "compiler/quantize/layer.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/source_names.h"
#include "runtime/core/format.h"
#include "runtime/core/text.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/matmul.h"

namespace plumb::quantize {
namespace {

bool is_finite(const Tensor& tensor) {
  const std::span<const float> values = tensor.values<float>();
  return std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); });
}

std::string find_obstacle(const Graph& graph, const Node& node) {
  const Type& weights = graph.type(node.input(1));
  if (weights.dtype != DType::Float32) return format("it computes in {}", weights.dtype);
  if (graph.constant(node.input(0)) != nullptr) return "its first factor is the stored one";
  if (node.op.as<MatMul>() != nullptr && weights.rank() != 2) return "its second factor is not a stored matrix";
  for (const ValueId input : {node.input(1), node.input(2)}) {
    if (input == no_value) continue;
    if (graph.constant(input) == nullptr) return "its weights are not fixed";
    if (!is_finite(graph.constant(input)->tensor())) return "its weights are not finite";
  }
  return element_count(*weights.shape) == 0 ? "it has no weights" : "";
}

WeightedLayer read_layer(const Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  WeightedLayer layer{id, find_obstacle(graph, node), node.input(0)};
  if (!layer.obstacle.empty()) return layer;
  layer.weights = graph.constant(node.input(1))->tensor();
  layer.rows = layer.weights.dim(0);
  layer.columns = layer.weights.dim(1);
  layer.taps = layer.weights.size() / layer.rows / layer.columns;
  const int rank = layer.weights.rank();
  if (const auto* conv = node.op.as<Conv>()) {
    layer.groups = conv->groups;
    layer.rows_are_outputs = true;
    layer.channel_axis = channel_axis(rank, conv->layout) - rank;
  } else if (const auto* transposed = node.op.as<ConvTranspose>()) {
    layer.groups = transposed->groups;
    layer.channel_axis = channel_axis(rank, transposed->layout) - rank;
  }
  layer.bias.resize(layer.outputs());
  if (const Constant* bias = graph.constant(node.input(2))) {
    const Tensor values = bias->tensor();
    std::copy_n(values.values<float>().begin(), layer.outputs(), layer.bias.begin());
  }
  return layer;
}

}  // namespace

bool is_layer(const Op& op) {
  return op.as<Conv>() != nullptr || op.as<ConvTranspose>() != nullptr || op.as<MatMul>() != nullptr;
}

std::vector<WeightedLayer> find_layers(const Graph& graph, const std::vector<std::string>& keep_float) {
  std::vector<WeightedLayer> layers;
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (!is_layer(graph.node(id).op)) continue;
    layers.push_back(read_layer(graph, id));
    if (is_named(graph, graph.node(id), keep_float)) layers.back().obstacle = "--keep-float";
  }
  return layers;
}

bool is_named(const Graph& graph, const Node& node, const std::vector<std::string>& names) {
  const auto is_listed = [&](const auto& source) {
    return std::find(names.begin(), names.end(), without_equalized_suffix(source.name)) != names.end();
  };
  const std::vector<SourceTensor>& results = graph.value(node.outputs[0]).sources;
  return std::any_of(node.origin.begin(), node.origin.end(), is_listed) ||
         std::any_of(results.begin(), results.end(), is_listed);
}

std::string layer_name(const Graph& graph, const Node& node) {
  // A folded scale or padding may come first.
  for (const SourceNode& source : node.origin) {
    const std::string op = lowercase(source.op);
    for (const char* part : {"conv", "matmul", "gemm", "connected", "product", "linear"}) {
      if (op.find(part) != std::string::npos && !source.name.empty()) return source.name;
    }
  }
  if (!node.origin.empty() && !node.origin[0].name.empty()) return node.origin[0].name;
  const std::vector<SourceTensor>& results = graph.value(node.outputs[0]).sources;
  return results.empty() ? std::string(node.op.name()) : without_equalized_suffix(results[0].name);
}

}  // namespace plumb::quantize
