#include "compiler/exporters/onnx/onnx_exporter.h"

#include "compiler/exporters/onnx/asserted_conditions.h"
#include "compiler/exporters/onnx/exact_rounding.h"
#include "compiler/exporters/onnx/graph_writer.h"
#include "compiler/exporters/onnx/standard_operators.h"
#include "compiler/passes/optimize.h"
#include "runtime/core/format.h"

namespace plumb {
namespace {

using namespace onnx_export;

/// The first with LayerNormalization. Vendors' compilers lag behind, so nothing later is used without need.
constexpr int64_t usual_opset = 17;

Document build(const Network& network, const Graph& graph, int64_t opset) {
  const Signature& signature = network.signature;
  Document document{network.name, {}, opset, opset};
  OnnxGraph& main = document.graph;
  Ids inputs;
  const auto add_input = [&](const TensorInfo& info) {
    inputs.push_back(document.new_id());
    document.suggest_name(inputs.back(), info.name);
    main.inputs.push_back({inputs.back(), info});
  };
  for (const TensorInfo& input : signature.inputs) add_input(input);
  for (size_t i = 0; i < signature.overridable.size(); ++i) {
    add_input(signature.overridable[i]);
    main.initializers[inputs.back()] = network.defaults[i]->tensor();
  }
  struct Edge {
    Id value = left_out;
    Id port = left_out;
  };
  std::map<std::string, Edge> edges;
  for (const Port& input : main.inputs) edges[input.info.name] = {input.id, input.id};
  for (const TensorInfo& output : signature.outputs) document.taken_names.insert(output.name);

  GraphWriter writer(document, main, graph);
  const Ids results = writer.write(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorInfo& output = signature.outputs[i];
    // An input may be an output too, and an output may be listed twice.
    const auto [edge, is_new] = edges.try_emplace(output.name);
    if (is_new) {
      edge->second = {results[i], writer.as_output(results[i])};
      document.names[edge->second.port] = output.name;
    } else if (edge->second.value != results[i]) {
      fail_as_inexpressible(format("two different inputs or outputs that are both named '{}'", output.name));
    }
    main.outputs.push_back({edge->second.port, output});
  }
  for (size_t i = 0; i < network.interface_changes.size(); ++i) {
    document.metadata.emplace_back("plumb.interface_change." + std::to_string(i), network.interface_changes[i]);
  }
  return document;
}

}  // namespace

std::string export_onnx(const Network& network, bool as_qdq) {
  Graph graph = to_channels_first(*network.graph);
  if (!as_qdq) graph = with_exact_rounding(graph);
  graph = in_standard_operators(with_conditions_asserted(graph, network.signature));
  Document document = build(network, graph, usual_opset);
  if (document.needed_opset > document.opset) document = build(network, graph, document.needed_opset);
  return serialize(std::move(document));
}

}  // namespace plumb
