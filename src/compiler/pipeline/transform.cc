#include "compiler/pipeline/transform.h"

#include <algorithm>

#include "compiler/exporters/onnx/exact_rounding.h"
#include "compiler/exporters/onnx/onnx_exporter.h"
#include "compiler/files/normalization.h"
#include "compiler/passes/optimize.h"
#include "compiler/pipeline/camera_input.h"
#include "compiler/pipeline/cut_edges.h"
#include "compiler/quantize/quantizer.h"
#include "runtime/core/check.h"
#include "runtime/ops/quantize.h"

namespace plumb {
namespace {

void warn_of_other_rounding(const std::vector<Node>& nodes, const CompileOptions& options) {
  const auto count = std::count_if(nodes.begin(), nodes.end(),
                                   [](const Node& node) { return onnx_export::rounds_unlike_onnx(node.op); });
  if (count == 0) return;
  warn(options, format("--qdq gives {} of the layers ONNX's rounding instead of TFLite's; `plumb verify OUT.onnx "
                       "--against SOURCE` measures the difference",
                       count));
}

Network quantized(Network network, const CompileOptions& options, Int8Options int8, const quantize::Workers& workers) {
  if (!network.variables.empty())
    fail(ErrorCode::Unsupported, "a model with variables cannot be quantised; leave out --int8");
  // Calibration takes long, so a wrong format is refused first.
  Network trial = network;
  apply_input_formats(trial, network.signature, options.input_formats);
  for (Samples* samples : {&int8.calibration, &int8.validation}) {
    if (!samples->read) continue;
    samples->read = [&options, read = samples->read, source = network.signature](int64_t index) {
      return preprocess_camera_bytes(read(index), source, options.input_formats);
    };
  }
  return quantize_network(
      std::move(network), int8, [&](const std::string& message) { warn(options, message); }, workers);
}

void check_normalization_is_given(const Signature& source, const InputFormats& formats) {
  for (const auto& [name, wanted] : formats) {
    if (wanted.pixels == PixelFormat::Unchanged || !wanted.mean.empty() || !wanted.deviation.empty()) continue;
    for (const TensorInfo& input : source.inputs) {
      if (input.is_called(name) && needs_normalization(input)) refuse_missing_normalization();
    }
  }
}

void expose_variables(Network& network, const CompileOptions& options) {
  for (const Variable& variable : network.variables) {
    TensorInfo info{variable.name, variable.initial->type().dtype, std::vector<Dimension>()};
    for (const int64_t extent : variable.initial->type().shape.value_or(Shape())) info.shape->push_back({extent, {}});
    network.signature.overridable.push_back(info);
    network.defaults.push_back(variable.initial);
    info.name += ".next";
    network.signature.outputs.push_back(info);
    network.interface_changes.push_back(
        format("ONNX has no variables: feed output '{}' back as '{}'", info.name, variable.name));
    warn(options, network.interface_changes.back());
  }
  network.variables.clear();
}

}  // namespace

void warn(const CompileOptions& options, const std::string& message) {
  if (options.on_warning) options.on_warning(message);
}

bool transforms(const CompileOptions& options) {
  return options.int8 || !options.input_formats.empty() || !options.output_nodes.empty() ||
         !options.strip_nodes.empty();
}

Network transform(Network network, const CompileOptions& options, const quantize::Workers& workers,
                  std::set<std::string>& stripped) {
  if (!options.output_nodes.empty()) cut_at_nodes(network, options.output_nodes);
  for (const std::string& word : options.strip_nodes) {
    if (strip_edge_nodes(network, word)) stripped.insert(word);
  }
  const Signature source = network.signature;
  check_normalization_is_given(source, options.input_formats);
  if (options.int8) network = quantized(std::move(network), options, *options.int8, workers);
  apply_input_formats(network, source, options.input_formats);
  return network;
}

std::string onnx_bytes(Network network, const CompileOptions& options) {
  expose_variables(network, options);
  const std::vector<Node>& nodes = network.graph->nodes();
  if (options.qdq) warn_of_other_rounding(nodes, options);
  // Simplifying would turn QDQ into tables and folded weights, which a vendor's compiler cannot read scales from.
  if (std::none_of(nodes.begin(), nodes.end(), [](const Node& node) { return node.op.as<Dequantize>() != nullptr; })) {
    network.graph = std::make_shared<const Graph>(simplify(*network.graph));
  }
  return export_onnx(network, options.qdq);
}

}  // namespace plumb
