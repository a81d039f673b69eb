#include "compiler/importers/subgraph.h"
#include "compiler/importers/torch/operator_table.h"

namespace plumb::torch {
namespace {

/// For printing, and for checks of a type: every value is checked against its recorded type anyway.
Results skip(Call& call) {
  for (size_t i = 0; i < call.node().inputs.size(); ++i) call.positional(i);
  return {};
}

Results assertion(Call& call) {
  constexpr std::string_view opening = "Runtime assertion failed for expression ";
  std::string_view claim = call.text("assert_msg", "a value must not be zero");
  if (claim.starts_with(opening)) claim.remove_prefix(opening.size());
  claim = claim.substr(0, claim.rfind(" on node '"));
  call.scope().add_assertion(call.node(), call.self(), claim);
  return {};
}

Results constrain_range(Call& call) {
  const Expr size = call.self();
  if (call.has("min")) {
    const int64_t least = call.integer("min");
    call.scope().add_assertion(call.node(), size >= least, format("a size must be at least {}", least));
  }
  if (call.has("max")) {
    const int64_t most = call.integer("max");
    call.scope().add_assertion(call.node(), size <= most, format("a size must be at most {}", most));
  }
  return {};
}

const FxGraph& graph_at(Call& call, size_t i) {
  const Argument& argument = call.positional(i);
  require(argument.graph != nullptr, "its argument {} must be a graph", i);
  return *argument.graph;
}

/// Runs the graph at `position` on the arguments behind it.
Exprs inlined(Call& call, size_t position) {
  Exprs inputs;
  for (size_t i = 0; i < call.node().inputs.size(); ++i) {
    const Argument& argument = call.positional(i);
    if (i > position) inputs.push_back(call.scope().value(argument));
  }
  return call.scope().lower_nested(graph_at(call, position), inputs, call.builder());
}

Results with_grad_mode(Call& call) { return inlined(call, 1); }

/// The file records the type that autocast gave each result, and operators compute in the type of their result.
Results with_autocast(Call& call) { return inlined(call, 4); }

Exprs lower_into(Call& call, Subgraph& target, const FxGraph& graph, Exprs inputs, const Exprs& captured) {
  for (const Expr outer : captured) inputs.push_back(target.capture(outer));
  Exprs outputs = call.scope().lower_nested(graph, inputs, target.builder());
  for (const Expr output : outputs) supported_if(static_cast<bool>(output), "a subgraph may not give None");
  return outputs;
}

Results cond(Call& call) {
  const Exprs operands = call.values(call.positional(3));
  const auto branch = [&](size_t i) {
    return [&, i](Subgraph& target) { return lower_into(call, target, graph_at(call, i), {}, operands); };
  };
  return build_if(call.self().cast(DType::Bool).as_scalar(), branch(1), branch(2));
}

Results while_loop(Call& call) {
  const Exprs initial = call.values(call.positional(2));
  const Exprs extra = call.values(call.positional(3));
  Exprs all = initial;
  all.insert(all.end(), extra.begin(), extra.end());
  const Exprs enters = call.scope().lower_nested(graph_at(call, 0), all, call.builder());
  require(enters.size() == 1, "its condition gives {} values", enters.size());
  return build_loop(call.builder(), {}, enters[0], initial, [&](Subgraph& body, const Exprs& in) {
    Exprs next = lower_into(call, body, graph_at(call, 1), {in.begin() + 2, in.end()}, extra);
    next.insert(next.begin(), lower_into(call, body, graph_at(call, 0), next, extra)[0]);
    return next;
  });
}

/// Runs the node's graph on the carried values, one slice of each of `sequences`, and `extra`. Gives the last carried
/// values, and then the graph's other results, stacked.
Exprs scan_over(Call& call, const Exprs& initial, const Exprs& sequences, const Exprs& extra) {
  require(!sequences.empty(), "it has nothing to scan");
  return build_loop(call.builder(), sequences[0].extent(0), {}, initial, [&](Subgraph& body, const Exprs& in) {
    Exprs arguments(in.begin() + 2, in.end());
    for (const Expr sequence : sequences) arguments.push_back(body.capture(sequence).gather(0, in[0]));
    Exprs outputs = lower_into(call, body, graph_at(call, 0), arguments, extra);
    outputs.insert(outputs.begin(), in[1]);
    return outputs;
  });
}

Exprs list_at(Call& call, size_t i) { return call.values(call.positional(i)); }

Results scan(Call& call) { return scan_over(call, list_at(call, 1), list_at(call, 2), list_at(call, 3)); }
Results map(Call& call) { return scan_over(call, {}, list_at(call, 1), list_at(call, 2)); }

constexpr SourceOperator operators[] = {
    {"aten._assert_async", assertion},
    {"aten._assert_scalar", assertion},
    {"aten._assert_tensor_metadata", skip},
    {"aten._print", skip},
    {"aten.sym_constrain_range", constrain_range},
    {"aten.sym_constrain_range_for_size", constrain_range},
    {"higher_order.cond", cond},
    {"higher_order.map_impl", map},
    {"higher_order.scan", scan},
    {"higher_order.while_loop", while_loop},
    {"higher_order.wrap_with_autocast", with_autocast},
    {"higher_order.wrap_with_set_grad_enabled", with_grad_mode},
};

}  // namespace

Family control_operators() { return operators; }

}  // namespace plumb::torch
