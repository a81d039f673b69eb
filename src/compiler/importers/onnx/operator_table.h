#pragma once

#include <span>

#include "compiler/importers/onnx/onnx_node.h"

namespace plumb::onnx {

/// The newest version of the default domain whose meaning the lowerings follow.
constexpr int64_t newest_opset = 29;

struct SourceOperator {
  std::string_view name;  ///< With its domain in front, unless that is the default one.
  int64_t since;          ///< The first opset that `lower` covers.
  Results (*lower)(OnnxNode& node);
};

using Family = std::span<const SourceOperator>;

template <UnaryKind kind>
Results unary(OnnxNode& node) {
  return node.input(0).unary(kind);
}

/// For an operator that is a core one without attributes.
template <class Core>
Results direct(OnnxNode& node) {
  return node.apply(Core{});
}

// One for each file in operators/. The table in docs/ is generated from those files.
Family activation_operators();
Family arithmetic_operators();
Family attention_operators();
Family block_weights_operators();
Family control_flow_operators();
Family convolution_operators();
Family einsum_operators();
Family fused_attention_operators();
Family fused_quantized_operators();
Family generator_operators();
Family indexing_operators();
Family legacy_operators();
Family matmul_operators();
Family movement_operators();
Family normalization_operators();
Family packing_operators();
Family pooling_operators();
Family quantization_operators();
Family recurrent_operators();
Family reduction_operators();
Family sampling_operators();
Family sequence_operators();
Family signal_operators();

/// Returns a binding for each of the node's outputs. Throws `Unsupported` with the reason.
Bindings lower_operator(const Scope& scope, const NodeProto& node, const Bindings& inputs, bool guessed);

}  // namespace plumb::onnx
