#include "runtime/plan/source_layout.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/ops/window.h"

namespace plumb {
namespace {

/// Gives an operator the attributes that it had before its axes were permuted.
class SourceAttributes final : public FieldVisitor {
 public:
  explicit SourceAttributes(const Ints& permutation) : permutation_(permutation) {}

  bool has_layout = false;

 private:
  void integer(std::string_view name, int64_t& value) override {
    if (name == "axis") value = inverse_permutation(permutation_)[normalize_axis(value, std::ssize(permutation_))];
  }
  void text(std::string_view name, std::string& value) override {
    if (name != "layout") return;
    value = enum_name(Layout::ChannelsFirst);
    has_layout = true;
  }

  const Ints& permutation_;
};

/// Null unless one of `values` stands for a source tensor.
const Ints* find_permutation(const Graph& graph, const ValueIds& values) {
  for (const ValueId value : values) {
    if (value != no_value && graph.constant(value) == nullptr && !graph.value(value).sources.empty())
      return &graph.value(value).sources.front().permutation;
  }
  return nullptr;
}

}  // namespace

void rethrow_in_source_layout(const Graph& graph, const Node& node, const Graph& bound, const ValueIds& inputs) {
  const Ints* permutation = find_permutation(graph, node.outputs);
  if (permutation == nullptr || inputs.empty() || inputs[0] == no_value ||
      (!permutation->empty() && std::ssize(*permutation) != bound.type(inputs[0]).rank())) {
    permutation = find_permutation(graph, node.inputs);
  }
  if (permutation == nullptr || permutation->empty()) return;
  SourceAttributes attributes(*permutation);
  const Op op = node.op.visit(attributes);
  Graph source;
  ValueIds operands;
  std::string described;
  bool has_shape_operand = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands.push_back(no_value);
    if (inputs[i] == no_value) continue;
    Type type = bound.type(inputs[i]);
    // A filter has one order in either layout.
    if (type.rank() == std::ssize(*permutation) && (i == 0 || !attributes.has_layout))
      type.shape = permute(*type.shape, *permutation);
    if (i == 0) described = format("{}", type);
    operands.back() = source.add_input(std::move(type));
    has_shape_operand = has_shape_operand || op.is_shape_operand(i);
  }
  // Lists of axes and extents are in the new order too, so the rule's own words would mislead.
  if (!has_shape_operand) source.infer(op, operands);
  fail(ErrorCode::InvalidModel, "its axes or sizes do not fit its input, which is {}", described);
}

}  // namespace plumb
