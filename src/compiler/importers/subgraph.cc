#include "compiler/importers/subgraph.h"

#include "runtime/ops/control_flow.h"

namespace plumb {
namespace {

using Knowledge = Subgraph::Knowledge;

/// Calls `build` with less and less knowledge until the shape rules accept what it builds.
void build_leniently(const std::function<void(Knowledge)>& build) {
  std::optional<Error> first_error;
  for (const Knowledge knowledge : {Knowledge::Everything, Knowledge::Ranks, Knowledge::ElementTypes}) {
    try {
      return build(knowledge);
    } catch (const Error& error) {
      if (!is_fault_of_model(error)) throw;
      if (!first_error) first_error = error;
    }
  }
  throw Error(first_error->code(), first_error->what());
}

/// Forgets whatever of `type` does not also hold for `other`. Returns whether that was anything.
bool generalize(Type& type, const Type& other) {
  const Type before = type;
  if (type.rank() != other.rank()) type.shape.reset();
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (type.dim(axis) != other.dim(axis)) (*type.shape)[axis] = unknown_dim;
  }
  return type != before;
}

/// Null if the body gives a carried value a shape that `carried` did not allow for; `carried` then does.
GraphPtr try_body(Subgraph& subgraph, Types& carried, const BodyBuilder& body) {
  Graph& graph = subgraph.builder().graph();
  Exprs inputs;
  for (const DType dtype : {DType::Int64, DType::Bool}) {
    inputs.emplace_back(subgraph.builder(), graph.add_input({dtype, Shape{}}));
  }
  for (const Type& type : carried) inputs.push_back(subgraph.input(type));
  Exprs outputs = body(subgraph, inputs);
  require(outputs.size() > carried.size(), "the body gives {} values, but needs a condition and {} carried ones",
          outputs.size(), carried.size());
  outputs[0] = outputs[0].as_scalar();
  bool changed = false;
  for (size_t i = 0; i < carried.size(); ++i) {
    carried[i] = inputs[i + 2].type();
    changed = generalize(carried[i], outputs[i + 1].type()) || changed;
  }
  return changed ? nullptr : subgraph.finish(outputs);
}

}  // namespace

bool is_fault_of_model(const Error& error) {
  return error.code() == ErrorCode::InvalidModel || error.code() == ErrorCode::InvalidArgument;
}

Subgraph::Subgraph(const Builder& outer, Captures& captures, Knowledge knowledge)
    : captures_(captures), knowledge_(knowledge) {
  builder_.set_origin(outer.origin());
}

Expr Subgraph::input(Type type) {
  if (knowledge_ == Knowledge::ElementTypes) type.shape.reset();
  if (knowledge_ == Knowledge::Ranks && type.shape) type = Type::of_rank(type.dtype, type.rank());
  return {builder_, graph_->add_input(std::move(type))};
}

Expr Subgraph::capture(Expr outer) {
  if (!outer) return outer;
  if (outer.is_constant() && knowledge_ != Knowledge::ElementTypes) {
    return {builder_, graph_->add_constant(outer.builder().graph().value(outer.id()).constant)};
  }
  const auto [entry, is_new] = captures_.positions.emplace(outer.id(), captures_.values.size());
  if (is_new) captures_.values.push_back(outer);
  add_captured_inputs();
  return captured_inputs_[entry->second];
}

void Subgraph::add_captured_inputs() {
  while (captured_inputs_.size() < captures_.values.size()) {
    captured_inputs_.push_back(input(captures_.values[captured_inputs_.size()].type()));
  }
}

GraphPtr Subgraph::finish(const Exprs& outputs) {
  add_captured_inputs();
  for (const Expr& output : outputs) graph_->add_output(output.id());
  return graph_;
}

Exprs build_if(Expr condition, const BranchBuilder& then_branch, const BranchBuilder& else_branch) {
  Captures captures;
  std::unique_ptr<Subgraph> branches[2];
  Exprs outputs[2];
  for (const int i : {0, 1}) {
    build_leniently([&](Knowledge knowledge) {
      branches[i] = std::make_unique<Subgraph>(condition.builder(), captures, knowledge);
      outputs[i] = (i == 0 ? then_branch : else_branch)(*branches[i]);
    });
  }
  return condition.apply_all(If{branches[0]->finish(outputs[0]), branches[1]->finish(outputs[1])}, captures.values);
}

Exprs build_loop(Builder& builder, Expr trip_count, Expr condition, const Exprs& initial, const BodyBuilder& body) {
  Loop loop{.carried = std::ssize(initial)};
  Captures captures;
  build_leniently([&](Knowledge knowledge) {
    Types carried;
    for (const Expr& value : initial) carried.push_back(value.type());
    while (loop.body == nullptr) {
      captures = {};
      Subgraph subgraph(builder, captures, knowledge);
      loop.body = try_body(subgraph, carried, body);
    }
  });
  Exprs inputs{trip_count ? trip_count.as_scalar() : trip_count, condition ? condition.as_scalar() : condition};
  inputs.insert(inputs.end(), initial.begin(), initial.end());
  inputs.insert(inputs.end(), captures.values.begin(), captures.values.end());
  return add_node(builder, loop, inputs);
}

}  // namespace plumb
