#include <algorithm>

#include "compiler/importers/subgraph.h"
#include "compiler/importers/tflite/operator_table.h"

namespace plumb::tflite {
namespace {

/// The arguments of a subgraph together with the model's variables. Control flow passes the values among them;
/// which variable a handle names is known at import.
struct State {
  Bindings arguments;
  Exprs variables;

  Exprs values() const {
    Exprs all = variables;
    for (const Binding& argument : arguments) {
      if (argument.value) all.push_back(argument.value);
    }
    return all;
  }

  State with_values(std::span<const Expr> all) const {
    require(all.size() == values().size(), "its subgraphs give different numbers of tensors");
    State other = *this;
    auto next = all.begin();
    for (Expr& variable : other.variables) variable = *next++;
    for (Binding& argument : other.arguments) {
      if (argument.value) argument.value = *next++;
    }
    return other;
  }

  bool has_handles_of(const State& other) const {
    return std::equal(arguments.begin(), arguments.end(), other.arguments.begin(), other.arguments.end(),
                      [](const Binding& a, const Binding& b) { return a.variable == b.variable; });
  }
};

State state_before(const TfliteNode& node, size_t first_argument) {
  State state{{}, node.scope().variables};
  for (size_t i = first_argument; i < node.input_count(); ++i) state.arguments.push_back(node.binding(i));
  return state;
}

Results finish(const TfliteNode& node, const State& state) {
  node.scope().variables = state.variables;
  return state.arguments;
}

State call(const TfliteNode& node, size_t callee, Builder& builder, State state) {
  const Scope& outer = node.scope();
  const SubgraphDef& graph = outer.model.model.subgraphs[node.def().callees[callee]];
  state.arguments = Scope(outer.model, graph, builder, state.variables, outer.depth + 1).lower(state.arguments);
  return state;
}

Results if_then_else(const TfliteNode& node) {
  const Expr condition = node.input(0).as_scalar();
  const State before = state_before(node, 1);
  if (const std::optional<double> known = condition.known_scalar()) {
    return finish(node, call(node, *known != 0 ? 0 : 1, condition.builder(), before));
  }
  State after[2];
  const auto branch = [&](size_t callee) {
    return [&, callee](Subgraph& subgraph) {
      Exprs captured = before.values();
      for (Expr& value : captured) value = subgraph.capture(value);
      after[callee] = call(node, callee, subgraph.builder(), before.with_values(captured));
      return after[callee].values();
    };
  };
  const Exprs values = build_if(condition, branch(0), branch(1));
  if (!after[0].has_handles_of(after[1])) unsupported("its branches must give the same variables and tensors");
  return finish(node, after[0].with_values(values));
}

/// Runs the subgraph of a WHILE's condition, which may change variables too.
Expr test(const TfliteNode& node, Builder& builder, State& state) {
  const State tested = call(node, 0, builder, state);
  require(tested.arguments.size() == 1, "its condition must give one tensor");
  state.variables = tested.variables;
  return tested.arguments[0].value;
}

Results while_loop(const TfliteNode& node) {
  State before = state_before(node, 0);
  Builder& builder = node.scope().builder;
  const Expr enters = test(node, builder, before);
  const Exprs values = build_loop(builder, {}, enters, before.values(), [&](Subgraph& body, const Exprs& inputs) {
    State after = call(node, 1, body.builder(), before.with_values(std::span(inputs).subspan(2)));
    if (!after.has_handles_of(before)) unsupported("its body must give the variables and tensors that it takes");
    const Expr goes_on = test(node, body.builder(), after);
    Exprs outputs = after.values();
    outputs.insert(outputs.begin(), goes_on);
    return outputs;
  });
  return finish(node, before.with_values(values));
}

Results composite(const TfliteNode& node) {
  return finish(node, call(node, 0, node.scope().builder, state_before(node, 0)));
}

/// The importer has run its subgraph, for the initial values of the variables.
Results call_once(const TfliteNode& node) {
  if (node.scope().depth > 0) unsupported("it is supported in the main graph only");
  return {};
}

Results var_handle(const TfliteNode& node) {
  require(node.result().element.kind == ElementType::Kind::Resource, "its output must be a resource");
  Binding handle;
  handle.variable = node.scope().model.variable_of(node.def());
  return Bindings{handle};
}

Expr& variable(const TfliteNode& node) {
  const std::optional<size_t> position = node.binding(0).variable;
  if (!position) unsupported("its variable must come from a VAR_HANDLE");
  return node.scope().variables[*position];
}

Results read_variable(const TfliteNode& node) {
  require(static_cast<bool>(variable(node)), "the variable has no value yet");
  return variable(node);
}

Results assign_variable(const TfliteNode& node) {
  variable(node) = node.input(1);
  return {};
}

constexpr SourceOperator operators[] = {
    {"ASSIGN_VARIABLE", assign_variable},
    {"CALL_ONCE", call_once},
    {"IF", if_then_else},
    {"READ_VARIABLE", read_variable},
    {"STABLEHLO_COMPOSITE", composite},
    {"VAR_HANDLE", var_handle},
    {"WHILE", while_loop},
};

}  // namespace

Family control_flow_operators() { return operators; }

}  // namespace plumb::tflite
