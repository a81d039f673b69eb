#include "compiler/decoders/copying_step.h"

#include <algorithm>

#include "compiler/importers/expr.h"
#include "compiler/passes/rewriter.h"
#include "runtime/graph/copy.h"
#include "runtime/graph/size_formula.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/quantized.h"

namespace plumb::decoders {
namespace {

/// Copies the nodes of `graph`, and returns its outputs.
ValueIds inlined(const Graph& graph, const ValueIds& inputs, Graph& into) {
  ValueMap map(graph, into);
  map.set(graph.inputs(), inputs);
  for (const Node& node : graph.nodes())
    map.set(node.outputs, into.add_node(node.op, map.get(node.inputs), node.origin));
  return map.get(graph.outputs());
}

class StepBuilder {
 public:
  StepBuilder(const Graph& model, const Interface& interface) : model_(model), interface_(interface) {
    const int64_t fixed_count = declared(*interface.find(Role::Tokens)).dim(1);
    if (fixed_count > 1) fail(ErrorCode::Unsupported, "it takes only {} tokens at a time", fixed_count);
    tokens_ = input({DType::Int64, Shape{1, fixed_count}});
    position_ = input({DType::Int64, Shape()});
    input({DType::Int64, Shape{unknown_dim}});
    const std::optional<size_t> context = interface.find(Role::Context);
    context_ =
        input(context ? Type{declared(*context).dtype, Shape{1, declared(*context).dim(1), declared(*context).dim(2)}}
                      : Type{DType::Float32, Shape{0}});
    input({DType::Int64, Shape()});
  }

  Decoder build() {
    Decoder decoder;
    const std::vector<Port>& ports = interface_.ports;
    const std::vector<int> uses = count_uses(model_);
    std::vector<size_t> carried;
    ValueIds inputs;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (ports[i].role != Role::State || uses[model_.inputs()[i]] == 0) {
        inputs.push_back(given(i, false).id());
        continue;
      }
      Type type = declared(i);
      for (int axis = 0; axis < type.rank(); ++axis) {
        if (ports[i].value->type().dim(axis) > 0) (*type.shape)[axis] = ports[i].value->type().dim(axis);
      }
      inputs.push_back(input(type).id());
      decoder.states.push_back(ports[i].value);
      carried.push_back(ports[i].output);
    }
    // A merged decoder projects the context only in the branch for a first step.
    const ValueIds first = interface_.find(Role::ContextPast) ? inlined(model_, inputs, graph_) : ValueIds();
    for (size_t i = 0; i < ports.size(); ++i) {
      if (ports[i].role == Role::ContextPast) inputs[i] = first[ports[i].output];
      if (ports[i].role == Role::Switch) inputs[i] = given(i, true).id();
    }
    const ValueIds outputs = inlined(model_, inputs, graph_);
    graph_.add_output(builder_.cast(outputs[interface_.logits], DType::Float32));
    for (const size_t output : carried) graph_.add_output(outputs[output]);
    decoder.step = tidied(graph_);
    return decoder;
  }

 private:
  const Type& declared(size_t input) const { return model_.type(model_.inputs()[input]); }
  Expr input(Type type) { return {builder_, graph_.add_input(std::move(type))}; }

  Expr given(size_t input, bool has_past) {
    const Port& port = interface_.ports[input];
    const Type& type = declared(input);
    const Expr one(builder_, builder_.scalar(type.dtype, 1));
    switch (port.role) {
      case Role::Tokens: return tokens_.cast(type.dtype);
      case Role::Context: return context_;
      case Role::ContextMask: return one.expand({1, context_.extent(1)});
      case Role::Switch: return one.number(has_past ? 1 : 0).reshape(Ints(std::max(type.rank(), 0), 1));
      case Role::Positions: {
        const Expr positions = (tokens_.extent(1).iota() + position_).cast(type.dtype);
        return type.rank() == 1 ? positions : positions.unsqueeze({0});
      }
      case Role::Mask:
        if (type.dim(1) >= 0)
          return (one.ints({type.dim(1)}).iota() < position_ + tokens_.extent(1)).unsqueeze({0}).cast(type.dtype);
        // The range makes plans bind the position, on which this shape depends.
        return one.expand({1, position_.iota().extent(0) + tokens_.extent(1)});
      default: return {builder_, graph_.add_constant(port.value)};
    }
  }

  const Graph& model_;
  const Interface& interface_;
  Graph graph_;
  Builder builder_{graph_};
  Expr tokens_;
  Expr position_;
  Expr context_;
};

/// The most tokens that the conditions of an export allow in a first step.
int64_t most_tokens_allowed(const Network& network, const Interface& interface) {
  const auto is_allowed = [&](int64_t count) {
    for (const Condition& condition : network.signature.conditions) {
      SizeFormula formula = *condition.formula;
      for (SizeTerm& term : formula.terms) {
        if (term.operation != SizeOperation::Extent) continue;
        const Role role = interface.ports[term.input].role;
        const bool is_last =
            static_cast<int>(term.axis) + 1 == network.graph->type(network.graph->inputs()[term.input]).rank();
        if (is_last && (role == Role::Tokens || role == Role::Positions)) term.number = static_cast<double>(count);
        if (is_last && role == Role::Mask) return true;
      }
      if (formula.evaluate() == 0) return false;
    }
    return true;
  };
  int64_t count = int64_t{1} << 20;
  while (count > 1 && !is_allowed(count)) count /= 2;
  return count;
}

bool is_product(const Op& op) {
  return op.as<MatMul>() != nullptr || op.as<BlockMatMul>() != nullptr || op.as<QuantizedMatMul>() != nullptr;
}

/// The input [1, tokens, width] of which the node takes each token by itself.
std::optional<size_t> input_by_token(const Graph& graph, const Node& node) {
  const auto rank = [&](size_t i) { return graph.type(node.inputs[i]).rank(); };
  if (is_product(node.op)) return rank(0) == 3 && rank(1) == 2 ? std::optional<size_t>(0) : std::nullopt;
  if (node.op.as<Unary>() != nullptr || node.op.as<Cast>() != nullptr) return 0;
  for (const size_t i : {0, 1}) {
    if (node.op.as<Binary>() != nullptr && (rank(1 - i) == 0 || rank(1 - i) == 1)) return i;
  }
  return std::nullopt;
}

}  // namespace

GraphPtr tidied(const Graph& graph) { return std::make_shared<Graph>(passes::rewrite(graph, {})); }

Decoder copying_decoder(const Network& network, const Interface& interface) {
  Decoder decoder = StepBuilder(*network.graph, interface).build();
  const bool takes_one = decoder.step->type(decoder.step->inputs()[Decoder::Tokens]).dim(1) == 1;
  decoder.most_tokens_in_step = takes_one ? 1 : most_tokens_allowed(network, interface);
  return decoder;
}

Graph with_rows_picked(const Graph& step) {
  std::vector<std::pair<const Node*, size_t>> tail;
  ValueId whole = step.outputs()[0];
  while (const Node* node = step.producer(whole)) {
    const std::optional<size_t> input = input_by_token(step, *node);
    if (!input) break;
    tail.emplace_back(node, *input);
    whole = node->inputs[*input];
    if (is_product(node->op)) break;
  }
  Graph result;
  ValueMap map(step, result);
  for (const ValueId input : step.inputs()) map.copy_as_input(input);
  for (const Node& node : step.nodes()) map.copy_node(node);
  ValueId picked = result.add_node(Gather{1}, {map.get(whole), result.inputs()[Decoder::Rows]}).front();
  for (auto link = tail.rbegin(); link != tail.rend(); ++link) {
    ValueIds inputs = map.get(link->first->inputs);
    inputs[link->second] = picked;
    picked = result.add_node(link->first->op, inputs, link->first->origin).front();
  }
  result.add_output(picked);
  for (size_t i = 1; i < step.outputs().size(); ++i) result.add_output(map.get(step.outputs()[i]));
  return without_dead_code(result);
}

}  // namespace plumb::decoders
