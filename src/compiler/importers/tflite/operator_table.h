#pragma once

#include <span>

#include "compiler/importers/tflite/tflite_node.h"

namespace plumb::tflite {

struct SourceOperator {
  std::string_view name;  ///< A builtin's name, in capitals, or a custom code.
  Results (*lower)(const TfliteNode& node);
};

using Family = std::span<const SourceOperator>;

// One for each file in operators/. The table in docs/ is generated from those files.
Family activation_operators();
Family arithmetic_operators();
Family control_flow_operators();
Family convolution_operators();
Family detection_operators();
Family indexing_operators();
Family matmul_operators();
Family mediapipe_operators();
Family movement_operators();
Family normalization_operators();
Family pooling_operators();
Family recurrent_operators();
Family reduction_operators();
Family signal_operators();
Family tensor_list_operators();

/// Why the operator's name or the type of one of its tensors rules it out; empty if neither does.
std::string refusal_of(const ModelState& model, const SubgraphDef& graph, const OperatorDef& op);

/// Returns a binding for each of the operator's outputs. Throws `Unsupported` with the reason.
Bindings lower_operator(Scope& scope, const OperatorDef& op);

}  // namespace plumb::tflite
