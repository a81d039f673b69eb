#include "backends/cpu/generic/generic.h"
#include "ops/generate_elements.h"

namespace plumb::cpu {
namespace {

template <class Generator>
bool lower_as(Lowering& plan, const Node& node, std::string_view name, double cycles_per_element) {
  const auto* op = node.op.as<Generator>();
  if (op == nullptr) return false;
  std::vector<Tensor> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(plan.graph().constant(input)->tensor());
  const View out = plan.result(node.outputs[0], Fit::Dense);
  const int tasks = plan.threads_for(static_cast<double>(out.size()) * cycles_per_element);
  plan.describe(name);
  plan.emit([op, inputs = std::move(inputs), out, tasks](const Context& context) {
    context.parallel_spans(out.size(), tasks, [&](Span part, float*) {
      std::byte* first = context.at<std::byte>(out.start) + part.first * size_of(out.dtype);
      generate_elements(*op, Inputs(inputs), part.first, part.size(), first);
    });
  });
  return true;
}

}  // namespace

bool lower_generator(Lowering& plan, const Node& node) {
  return lower_as<Range>(plan, node, "range", 2) || lower_as<Random>(plan, node, "random", 50);
}

}  // namespace plumb::cpu
