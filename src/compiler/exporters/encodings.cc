#include "compiler/exporters/encodings.h"

#include <set>

#include "compiler/exporters/names.h"
#include "compiler/files/json.h"
#include "runtime/core/convert.h"
#include "runtime/ops/quantize.h"

namespace plumb {
namespace {

/// An entry for each channel of an int8 Dequantize. AIMET's values are unsigned: real = (q + offset) * scale.
Json encoding(const Graph& graph, const Node& dequantize, bool symmetric) {
  const std::vector<double> scales = to_doubles(graph.constant(dequantize.input(1))->tensor());
  const Ints zero_points = to_ints(graph.constant(dequantize.input(2))->tensor());
  Json::array_t entries;
  for (size_t i = 0; i < scales.size(); ++i) {
    const int64_t offset = -128 - zero_points[i];
    entries.push_back(Json::object({{"bitwidth", 8},
                                    {"dtype", "int"},
                                    {"is_symmetric", symmetric ? "True" : "False"},
                                    {"min", static_cast<double>(offset) * scales[i]},
                                    {"max", static_cast<double>(offset + 255) * scales[i]},
                                    {"offset", offset},
                                    {"scale", scales[i]}}));
  }
  return entries;
}

/// Null unless `value` is int8, dequantised with stored parameters.
const Node* dequantizer_of(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  const bool fits = node != nullptr && node->op.as<Dequantize>() != nullptr &&
                    graph.type(node->input(0)).dtype == DType::Int8 && graph.constant(node->input(1)) != nullptr &&
                    graph.constant(node->input(2)) != nullptr;
  return fits ? node : nullptr;
}

}  // namespace

std::string aimet_encodings(const Graph& graph) {
  Json activations = Json::object();
  Json parameters = Json::object();
  std::set<std::string> named = {""};
  for (const Node& node : graph.nodes()) {
    if (const Node* weights = dequantizer_of(graph, node.input(1))) {
      const std::string name = weights_name(graph, node);
      if (named.insert(name).second) parameters[name] = encoding(graph, *weights, true);
    }
    if (dequantizer_of(graph, node.outputs[0]) == nullptr || graph.constant(node.input(0)) != nullptr) continue;
    const Node* quantize = graph.producer(node.input(0));
    const bool from_real = quantize != nullptr && quantize->op.as<Quantize>() != nullptr;
    const std::string name = source_name(graph, from_real ? quantize->input(0) : node.outputs[0]);
    if (named.insert(name).second) activations[name] = encoding(graph, node, false);
  }
  return json_text(
      Json::object({{"version", "0.6.1"}, {"activation_encodings", activations}, {"param_encodings", parameters}}));
}

}  // namespace plumb
