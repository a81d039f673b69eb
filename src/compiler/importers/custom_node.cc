#include "compiler/importers/custom_node.h"

#include "runtime/core/check.h"

namespace plumb {

Exprs add_custom_node(Builder& builder, Custom op, const Exprs& inputs, size_t output_count) {
  ValueIds ids;
  for (const Expr& input : inputs) ids.push_back(input ? input.id() : no_value);
  // A graph drops these too, and the kernel should see the same node each time.
  while (!ids.empty() && ids.back() == no_value) ids.pop_back();
  std::vector<Operands::Operand> operands(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] == no_value) continue;
    const Value& value = builder.graph().value(ids[i]);
    operands[i] = {&value.type, value.constant ? value.constant->plain() : nullptr};
  }
  op.declare_outputs(Operands(operands), output_count);
  Exprs outputs;
  for (const ValueId output : builder.add_node(op, ids)) outputs.emplace_back(builder, output);
  return outputs;
}

}  // namespace plumb
