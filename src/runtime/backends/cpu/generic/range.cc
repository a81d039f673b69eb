#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/ops/generate_elements.h"

namespace plumb::cpu {

bool lower_range(Lowering& plan, const Node& node) {
  constexpr double cycles_per_element = 2;
  const auto* op = node.op.as<Range>();
  std::vector<Tensor> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(plan.graph().constant(input)->tensor());
  const View out = plan.result(node.outputs[0], Fit::Dense);
  const int tasks = plan.threads_for(out.size(), cycles_per_element);
  plan.describe("range");
  plan.emit([op, inputs = std::move(inputs), out, tasks](const RunContext& context) {
    context.parallel_spans(out.size(), tasks, [&](Span part, float*) {
      std::byte* first = context.at<std::byte>(out.start) + part.first * size_of(out.dtype);
      generate_elements(*op, Inputs(inputs), part.first, part.size(), first);
    });
  });
  return true;
}

}  // namespace plumb::cpu
