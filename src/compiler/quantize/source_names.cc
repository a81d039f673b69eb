#include "compiler/quantize/source_names.h"

#include "runtime/graph/copy.h"
#include "runtime/ops/quantize.h"

namespace plumb {

Graph with_names_on_quantized(const Graph& qdq) {
  const std::vector<int> uses = count_uses(qdq);
  std::vector<bool> is_output(qdq.value_count());
  for (const ValueId output : qdq.outputs()) is_output[output] = true;
  ValueIds heirs(qdq.value_count(), no_value);
  for (const Node& node : qdq.nodes()) {
    if (node.op.as<Quantize>() == nullptr || is_output[node.outputs[0]]) continue;
    const bool is_named = !qdq.value(node.outputs[0]).sources.empty();
    if (!is_named && uses[node.inputs[0]] == 1 && qdq.producer(node.inputs[0]) != nullptr)
      heirs[node.inputs[0]] = node.outputs[0];
  }

  Graph result;
  ValueMap map(qdq, result);
  ValueIds nameless(qdq.value_count(), no_value);
  for (const ValueId input : qdq.inputs()) map.copy_as_input(input);
  for (const Node& node : qdq.nodes()) {
    const bool inherits = node.input(0) != no_value && heirs[node.inputs[0]] != no_value;
    ValueIds inputs;
    for (const ValueId input : node.inputs)
      inputs.push_back(inherits && input == node.inputs[0] ? nameless[input] : map.get(input));
    const ValueIds outputs = result.add_node(node.op, std::move(inputs), node.origin);
    for (size_t i = 0; i < outputs.size(); ++i) {
      nameless[node.outputs[i]] = outputs[i];
      if (heirs[node.outputs[i]] == no_value) map.set(node.outputs[i], outputs[i]);
    }
    if (inherits) map.set(node.inputs[0], outputs[0]);
  }
  map.copy_outputs();
  return result;
}

}  // namespace plumb
