#include "compiler/importers/onnx/operator_table.h"

#include <unordered_map>

#include "compiler/importers/onnx/custom_operator.h"
#include "compiler/importers/onnx/scope.h"

namespace plumb::onnx {
namespace {

const SourceOperator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const SourceOperator*> table;
    for (const Family family :
         {activation_operators(),      arithmetic_operators(),    attention_operators(), block_weights_operators(),
          control_flow_operators(),    convolution_operators(),   einsum_operators(),    fused_attention_operators(),
          fused_quantized_operators(), generator_operators(),     indexing_operators(),  matmul_operators(),
          movement_operators(),        normalization_operators(), packing_operators(),   pooling_operators(),
          quantization_operators(),    recurrent_operators(),     reduction_operators(), sampling_operators(),
          sequence_operators(),        signal_operators(),        legacy_operators()}) {
      for (const SourceOperator& entry : family) table.emplace(entry.name, &entry);
    }
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

std::string why_unknown(const NodeProto& node) {
  if (node.domain == "ai.onnx.ml") return "the classical machine-learning operators of ai.onnx.ml are not supported";
  if (node.domain.ends_with(".training") || node.op.ends_with("Loss")) {
    return "training and its losses are not supported; export the model for inference";
  }
  if (node.op.starts_with("String") || node.op == "RegexFullMatch" || node.op == "TfIdfVectorizer") {
    return "strings and text operators are not supported; tokenise before the model";
  }
  if (node.op == "ImageDecoder") return "image decoding is not supported; decode before the model";
  if (node.domain == "com.microsoft.nchwc") return std::string(for_one_processor);
  if (node.domain.empty()) return "unknown operator";
  return format(
      "unknown operator of domain '{}', and the model has no function of that name; a plugin can add it (--plugin "
      "FILE)",
      node.domain);
}

}  // namespace

Bindings lower_operator(const Scope& scope, const NodeProto& node, const Bindings& inputs, bool guessed) {
  const SourceOperator* entry = find_operator(qualified_op(node));
  if (entry == nullptr) {
    const auto custom = scope.model().custom_kernels.find(qualified_op(node));
    if (custom == scope.model().custom_kernels.end()) fail(ErrorCode::Unsupported, "{}", why_unknown(node));
    return lower_custom(scope, node, inputs, custom->second);
  }
  const auto opset = scope.frame().opsets.find(node.domain);
  if (opset == scope.frame().opsets.end()) {
    fail(ErrorCode::Unsupported, "the model names no operator set for domain '{}'; it may be truncated", node.domain);
  }
  const int64_t newest = node.domain.empty() ? newest_opset : entry->since;
  if (opset->second < entry->since || opset->second > newest) {
    fail(ErrorCode::Unsupported,
         "it is supported in opsets {} to {}, and the model has {}; convert the model's version", entry->since, newest,
         opset->second);
  }

  OnnxNode reader(scope, node, inputs, opset->second, guessed);
  if (opset->second < 6) reader.ignore("consumed_inputs");  // A hint on which memory to reuse.
  Bindings outputs = entry->lower(reader).bindings;
  reader.check_all_read();
  for (size_t i = outputs.size(); i < node.outputs.size(); ++i) {
    if (reader.wants(i)) fail(ErrorCode::Unsupported, "output {} ('{}') is not supported", i, node.outputs[i]);
  }
  return outputs;
}

}  // namespace plumb::onnx
