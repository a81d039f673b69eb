#include "compiler/importers/tflite/scope.h"

#include "compiler/importers/tflite/operator_table.h"
#include "runtime/core/limits.h"

namespace plumb::tflite {

Scope::Scope(ModelState& model, const SubgraphDef& graph, Builder& builder, Exprs& variables, int depth)
    : model(model),
      graph(graph),
      builder(builder),
      variables(variables),
      depth(depth),
      bindings_(graph.tensors.size()),
      producers_(graph.tensors.size()) {
  if (depth > limits::nesting) {
    fail(ErrorCode::LimitExceeded, "subgraphs are nested past the limit of {} levels", limits::nesting);
  }
  model.spend(1 + (graph.tensors.size() + variables.size() + graph.outputs.size()) / 8);
}

void Scope::define(int64_t tensor, const Binding& binding) {
  const std::string& name = graph.tensors[tensor].name;
  model.spend(name.size() / 1024);
  if (binding.value) builder.graph().add_source(binding.value.id(), {name});
  bindings_[tensor] = binding;
}

Binding Scope::find(int64_t tensor) {
  const TensorDef& declared = graph.tensors[tensor];
  if (bindings_[tensor].value || bindings_[tensor].variable) return bindings_[tensor];
  if (declared.is_variable) return variables[model.variable_of(declared)];
  require(declared.data || declared.sparsity || element_count(declared.stored_shape) == 0,
          "tensor '{}' is not defined: it is no input, constant or output of an earlier operator", declared.name);
  define(tensor, Expr(builder, builder.graph().add_constant(model.stored(declared))));
  return bindings_[tensor];
}

Bindings Scope::lower(const Bindings& inputs) {
  require(inputs.size() == graph.inputs.size(), "subgraph '{}' takes {} inputs, but gets {}", graph.name,
          graph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) define(graph.inputs[i], inputs[i]);
  const Origin origin = builder.origin();
  for (const OperatorDef& op : graph.operators) lower_node(op);
  builder.set_origin(origin);
  Bindings outputs;
  for (const int64_t output : graph.outputs) outputs.push_back(find(output));
  return outputs;
}

void Scope::lower_node(const OperatorDef& op) {
  const SourceNode source{graph.name_of(op), std::string(op.op)};
  model.spend(1 + (op.inputs.size() + op.outputs.size()) / 16 + (source.name.size() + source.op.size()) / 1024);
  builder.set_origin({source});
  try {
    const Bindings outputs = try_node(op);
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      define(op.outputs[i], outputs[i]);
      producers_[op.outputs[i]] = &op;
    }
  } catch (const Error& error) {
    // The builder has already named the node in the errors of shape rules.
    const std::string context = format("node '{}' ({})", source.name, source.op);
    if (std::string_view(error.what()).starts_with(context)) throw;
    rethrow_in(context, error);
  }
}

Bindings Scope::try_node(const OperatorDef& op) {
  try {
    return lower_operator(*this, op);
  } catch (const Error& error) {
    const bool blames_model = error.code() == ErrorCode::InvalidModel || error.code() == ErrorCode::InvalidArgument;
    if (error.code() == ErrorCode::Unsupported) {
      model.refuse(graph, op, error.what());
    } else if (!blames_model || model.unsupported.empty()) {
      // Once a value has been guessed, a misfit may be the guess's fault.
      throw;
    }
  }
  Bindings guesses;
  for (const int64_t output : op.outputs) {
    guesses.emplace_back(Expr(builder, builder.graph().add_input(graph.tensors[output].type())));
  }
  return guesses;
}

}  // namespace plumb::tflite
