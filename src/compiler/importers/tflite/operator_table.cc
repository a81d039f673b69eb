#include "compiler/importers/tflite/operator_table.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/importers/tflite/custom_operator.h"
#include "compiler/importers/tflite/quantization.h"

namespace plumb::tflite {
namespace {

const SourceOperator* find_operator(const OperatorDef& op) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const SourceOperator*> table;
    for (const Family family :
         {activation_operators(), arithmetic_operators(), control_flow_operators(), convolution_operators(),
          detection_operators(), indexing_operators(), matmul_operators(), movement_operators(),
          normalization_operators(), pooling_operators(), recurrent_operators(), reduction_operators(),
          signal_operators(), mediapipe_operators(), tensor_list_operators()}) {
      for (const SourceOperator& entry : family) table.emplace(entry.name, &entry);
    }
    return table;
  }();
  const bool has_custom_name = std::any_of(op.op.begin(), op.op.end(), [](char c) { return c >= 'a' && c <= 'z'; });
  const auto found = by_name.find(op.op);
  return found == by_name.end() || has_custom_name != op.is_custom ? nullptr : found->second;
}

std::string_view why_unknown(const OperatorDef& op) {
  if (!op.is_custom) return "this builtin operator is not supported";
  if (op.op.starts_with("Flex")) return "it is a TensorFlow operator; convert the model with TFLITE_BUILTINS only";
  if (op.op == "edgetpu-custom-op" || op.op == "ethos-u" || op.op == "DISPATCH_OP") {
    return "it is code for an accelerator; give Plumb the model that it was compiled from";
  }
  return "it is a custom operator, whose code is not in the file; a plugin can add it (--plugin FILE)";
}

bool takes_complex(std::string_view op) {
  constexpr std::string_view takers[] = {"CAST",  "COMPLEX_ABS", "CONCATENATION", "EXPAND_DIMS",   "GATHER",
                                         "IMAG",  "MUL",         "REAL",          "RESHAPE",       "RFFT2D",
                                         "SHAPE", "SLICE",       "SQUEEZE",       "STRIDED_SLICE", "TRANSPOSE"};
  return std::find(std::begin(takers), std::end(takers), op) != std::end(takers);
}

bool is_list(const TensorDef& tensor) { return tensor.element.name == "variant"; }
bool takes_lists(std::string_view op) { return op.starts_with("Flex") || op == "WHILE" || op == "IF"; }

}  // namespace

std::string refusal_of(const ModelState& model, const SubgraphDef& graph, const OperatorDef& op) {
  const bool has_kernel = op.is_custom && model.custom_kernels.contains(std::string(op.op));
  if (find_operator(op) == nullptr && !has_kernel) return std::string(why_unknown(op));
  for (const Ints* tensors : {&op.inputs, &op.outputs}) {
    for (const int64_t index : *tensors) {
      if (index == no_tensor) continue;
      const TensorDef& tensor = graph.tensors[index];
      if (is_list(tensor) && !tensor.data && takes_lists(op.op)) continue;
      if (!tensor.refusal.empty()) return format("'{}' {}, which is not supported", tensor.name, tensor.refusal);
      const bool takes_blocks =
          (op.op == "FULLY_CONNECTED" || op.op == "EMBEDDING_LOOKUP") && op.inputs.size() > 1 && index == op.inputs[1];
      if (tensor.block_size > 0 && !takes_blocks)
        return format("'{}' is quantised in blocks, which this operator cannot take", tensor.name);
      if (tensor.element.kind == ElementType::Kind::Complex && !takes_complex(op.op)) {
        return format("'{}' is a complex tensor, which this operator cannot take", tensor.name);
      }
    }
  }
  return {};
}

Bindings lower_operator(Scope& scope, const OperatorDef& op) {
  if (const std::string reason = refusal_of(scope.model, scope.graph, op); !reason.empty()) unsupported("{}", reason);
  const TfliteNode node(scope, op);
  const auto* known = find_operator(op);
  Bindings outputs =
      (known != nullptr ? known->lower(node) : lower_custom(node, scope.model.custom_kernels.at(std::string(op.op))))
          .bindings;
  require(outputs.size() >= op.outputs.size(), "it lists {} outputs, but gives {}", op.outputs.size(), outputs.size());
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (outputs[i].value && !is_list(node.result(i))) outputs[i].value = as_declared(outputs[i].value, node.result(i));
  }
  return outputs;
}

}  // namespace plumb::tflite
