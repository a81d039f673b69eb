#include "compiler/pipeline/states.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/graph/copy.h"
#include "runtime/graph/size_formula.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

size_t position_of(const std::vector<TensorInfo>& tensors, const std::string& name, std::string_view role) {
  const auto found = std::ranges::find_if(tensors, [&](const TensorInfo& info) { return info.is_called(name); });
  if (found == tensors.end())
    fail(ErrorCode::InvalidArgument, "--state: there is no {} '{}'; the {}s are {}", role, name, role,
         describe_tensors(tensors));
  return found - tensors.begin();
}

void renumber_conditions(Signature& signature, size_t removed) {
  for (Condition& condition : signature.conditions) {
    SizeFormula formula = *condition.formula;
    for (SizeTerm& term : formula.terms) {
      if (!term.reads_input()) continue;
      if (term.input == removed)
        fail(ErrorCode::InvalidArgument, "--state: the model requires {}; fix the state's shape with --shape",
             condition.text);
      if (term.input > removed) --term.input;
    }
    condition.formula = std::make_shared<SizeFormula>(std::move(formula));
  }
}

ValueIds moved_last(ValueIds values, size_t position) {
  const auto moved = values.begin() + static_cast<ptrdiff_t>(position);
  std::rotate(moved, moved + 1, values.end());
  return values;
}

void keep_state(Network& network, const std::string& input_name, const std::string& output_name) {
  Signature& signature = network.signature;
  const size_t input = position_of(signature.inputs, input_name, "input");
  const size_t output = position_of(signature.outputs, output_name, "output");
  const Graph& graph = *network.graph;
  Type first = graph.type(graph.inputs()[input]);
  const Type& next = graph.type(graph.outputs()[output]);
  if (!first.shape)
    fail(ErrorCode::InvalidArgument, "--state: the rank of '{}' is not declared; add --shape", input_name);
  if (!fits(first, next))
    fail(ErrorCode::InvalidArgument, "--state: '{}' is {}, and cannot follow '{}', which is {}", output_name, next,
         input_name, first);
  if (signature.outputs.size() == 1) fail(ErrorCode::InvalidArgument, "--state: '{}' is the last output", output_name);
  std::ranges::replace(*first.shape, unknown_dim, 1);

  Graph result;
  ValueMap map(graph, result);
  for (const ValueId value : moved_last(graph.inputs(), input)) map.copy_as_input(value);
  for (const Node& node : graph.nodes()) map.copy_node(node);
  for (const ValueId value : moved_last(graph.outputs(), output)) result.add_output(map.get(value));
  network.graph = std::make_shared<Graph>(std::move(result));
  network.variables.push_back({input_name, std::make_shared<Constant>(Tensor::zeros(first.dtype, *first.shape))});
  renumber_conditions(signature, input);
  signature.inputs.erase(signature.inputs.begin() + static_cast<ptrdiff_t>(input));
  signature.outputs.erase(signature.outputs.begin() + static_cast<ptrdiff_t>(output));
  network.self_test = {};
  network.interface_changes.push_back(
      format("input '{}' and output '{}' are a state of {} that the session keeps", input_name, output_name, first));
  network.provenance.options.insert(network.provenance.options.end(),
                                    {{"state-input", input_name}, {"state-output", output_name}});
}

}  // namespace

void keep_states(Network& network, const StatePairs& pairs) {
  if (!network.graph) return;
  for (const auto& [input, output] : pairs) keep_state(network, input, output);
}

StatePairs recorded_states(const Provenance& provenance) {
  StatePairs pairs;
  std::string input;
  for (const auto& [option, value] : provenance.options) {
    if (option == "state-input") input = value;
    if (option == "state-output") pairs[input] = value;
  }
  return pairs;
}

}  // namespace plumb
