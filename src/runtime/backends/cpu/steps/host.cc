#include <algorithm>

#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/graph/interpreter.h"

namespace plumb::cpu {

bool lower_on_host(Lowering& plan, const Node& node) {
  std::vector<std::optional<View>> inputs;
  for (const ValueId input : node.inputs) {
    inputs.push_back(input == no_value ? std::nullopt : std::optional(plan.fitted(plan.view(input), Fit::Dense)));
  }
  std::vector<Ref> outputs;
  for (const ValueId output : node.outputs) outputs.push_back(plan.result(output, Fit::Dense).start);
  plan.describe("host");
  plan.emit([&node, inputs = std::move(inputs), outputs = std::move(outputs)](const RunContext& context) {
    std::vector<Tensor> tensors;
    for (const std::optional<View>& input : inputs) {
      tensors.push_back(input ? Tensor::borrow(input->dtype, input->shape, context.at<std::byte>(input->start))
                              : Tensor());
    }
    const std::vector<Tensor> results = evaluate_node(node, tensors);
    for (size_t i = 0; i < results.size(); ++i) {
      std::copy_n(results[i].bytes(), results[i].byte_size(), context.at<std::byte>(outputs[i]));
    }
  });
  return true;
}

}  // namespace plumb::cpu
