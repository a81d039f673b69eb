#include "compiler/passes/rewriter.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "compiler/passes/demand.h"
#include "compiler/passes/origins.h"
#include "compiler/passes/subgraphs.h"
#include "runtime/core/check.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/quantize.h"

namespace plumb::passes {
namespace {

// A rule sees its inputs already rewritten, so one sweep collapses a chain of any length. Later sweeps only tidy the
// inner nodes of replacements.
constexpr int most_sweeps = 6;
constexpr int most_rules_per_node = 8;
/// How much folding may grow a constant.
constexpr int64_t spare_elements = 1 << 14;
/// Constants up to this size are compared by their elements.
constexpr size_t small_constant_bytes = 256;

template <class T>
void append_bytes(std::string& key, const std::vector<T>& values) {
  key.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

std::vector<int> count_live_uses(const Graph& graph, const std::vector<bool>& live) {
  std::vector<int> uses = count_uses(graph);
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (live[id]) continue;
    for (const ValueId input : graph.node(id).inputs) {
      if (input != no_value) --uses[input];
    }
  }
  return uses;
}

Graph sweep_until_settled(const Graph& graph, const Rules& rules, Folding folding, bool is_subgraph);

/// One pass over a graph, which builds its successor.
class Sweep {
 public:
  Sweep(const Rules& rules, Folding folding, bool enters_subgraphs)
      : rules_(rules), folding_(folding), enters_subgraphs_(enters_subgraphs) {}

  Graph run(const Graph& from, bool is_subgraph) {
    ValueIds inputs;
    for (const ValueId input : from.inputs()) inputs.push_back(graph_.add_input(from.type(input)));
    acquire(inputs);
    for (const ValueId output : copy_body(from, inputs, is_subgraph)) graph_.add_output(output);
    return changed_ ? without_replaced_nodes() : std::move(graph_);
  }

  bool changed() const { return changed_; }

 private:
  /// A graph that is being copied: the one that is swept, or a branch that is inlined.
  struct Body {
    const Graph& graph;
    std::vector<int> uses;
    std::vector<Demand> demands;
    ValueIds mapped;
  };

  // Lists of values pass between these functions with one use held on each entry.

  ValueIds copy_body(const Graph& from, const ValueIds& inputs, bool is_subgraph) {
    const std::vector<bool> live = live_nodes(from);
    Body body{from, count_live_uses(from, live), find_demands(from, is_subgraph),
              ValueIds(from.value_count(), no_value)};
    bind(body, from.inputs(), inputs);
    for (NodeId id = 0; id < from.node_count(); ++id) {
      if (live[id]) copy_node(body, from.node(id));
    }
    return look_up(body, from.outputs());
  }

  void copy_node(Body& body, const Node& node) {
    const ValueIds inputs = look_up(body, node.inputs);
    if (const Graph* branch = decided_branch(node.op, inputs)) {
      changed_ = true;
      uses_.release(inputs.front());
      bind(body, node.outputs, copy_body(*branch, {inputs.begin() + 1, inputs.end()}, true));
      return;
    }
    const Demand demand = node.outputs.empty() ? Demand() : body.demands[node.outputs.front()];
    const NodeId first_added = graph_.node_count();
    ValueIds outputs = add(node, inputs, demand);
    acquire(outputs);
    release(inputs);
    if (outputs.size() == 1) outputs[0] = apply_rules(outputs[0], first_added, demand);
    bind(body, node.outputs, outputs);
  }

  ValueIds look_up(Body& body, const ValueIds& values) {
    ValueIds mapped;
    for (const ValueId value : values) {
      if (value != no_value && body.mapped[value] == no_value) {
        bind(body, value, shared_constant(body.graph.value(value).constant));
      }
      mapped.push_back(value == no_value ? no_value : body.mapped[value]);
    }
    return mapped;
  }

  void bind(Body& body, ValueId from, ValueId to) {
    body.mapped[from] = to;
    uses_.acquire(to, body.uses[from]);
    for (const SourceTensor& source : body.graph.value(from).sources) graph_.add_source(to, source);
  }

  void bind(Body& body, const ValueIds& from, const ValueIds& to) {
    for (size_t i = 0; i < from.size(); ++i) bind(body, from[i], to[i]);
    release(to);
  }

  void acquire(const ValueIds& values) {
    for (const ValueId value : values) uses_.acquire(value);
  }

  void release(const ValueIds& values) {
    for (const ValueId value : values) uses_.release(value);
  }

  const Graph* decided_branch(const Op& op, const ValueIds& inputs) const {
    const auto* choice = op.as<If>();
    const std::optional<double> condition = choice != nullptr ? constant_scalar(graph_, inputs[0]) : std::nullopt;
    if (!condition) return nullptr;
    return (*condition != 0 ? choice->then_branch : choice->else_branch).get();
  }

  /// Folds the node, finds its equal, or adds it.
  ValueIds add(const Node& node, const ValueIds& inputs, Demand demand) {
    if (has_subgraphs(node.op)) {
      const auto pass = [&](const Graph& subgraph) { return sweep_until_settled(subgraph, rules_, folding_, true); };
      return graph_.add_node(enters_subgraphs_ ? with_subgraphs_rewritten(node.op, pass) : node.op, inputs,
                             node.origin);
    }
    try {
      Types types = graph_.infer(node.op, inputs);
      if (std::optional<ValueIds> constants = fold(node.op, inputs, types, demand)) return std::move(*constants);
      return add_unless_known(node, inputs, std::move(types));
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  }

  std::optional<ValueIds> fold(const Op& op, const ValueIds& inputs, const Types& types, Demand demand) {
    if (op.as<Dequantize>() != nullptr && folding_ == Folding::KeepsQuantized) return std::nullopt;
    // A large table is four times smaller while it is quantised, but layers need their weights as floats.
    if (op.as<Dequantize>() != nullptr && !demand.weights && types[0].is_static() &&
        element_count(*types[0].shape) > spare_elements) {
      return std::nullopt;
    }
    if (const ConstantPtr weights = try_transpose_weights(graph_, op, inputs)) {
      changed_ = true;
      return ValueIds{shared_constant(weights)};
    }
    std::optional<std::vector<Tensor>> tensors = try_fold(graph_, op, inputs, types, spare_elements);
    if (!tensors) return std::nullopt;
    changed_ = true;
    ValueIds constants;
    for (Tensor& tensor : *tensors) constants.push_back(shared_constant(std::make_shared<Constant>(std::move(tensor))));
    return constants;
  }

  ValueIds add_unless_known(const Node& node, const ValueIds& inputs, Types types) {
    std::string key = to_string(node.op);
    append_bytes(key, inputs);
    NodeId& known = nodes_.try_emplace(std::move(key), no_node).first->second;
    if (known != no_node && uses_.is_live(known)) {
      changed_ = true;
      return graph_.node(known).outputs;
    }
    known = graph_.node_count();
    return graph_.add_typed_node(node.op, inputs, std::move(types), node.origin);
  }

  ValueId shared_constant(const ConstantPtr& constant) {
    const Tensor* plain = constant->plain();
    ValueId* known = nullptr;
    if (plain != nullptr && plain->byte_size() <= small_constant_bytes) {
      std::string key{static_cast<char>(plain->dtype()), static_cast<char>(plain->rank())};
      append_bytes(key, plain->shape());
      if (plain->size() > 0) key.append(reinterpret_cast<const char*>(plain->bytes()), plain->byte_size());
      known = &small_constants_.try_emplace(std::move(key), no_value).first->second;
    } else {
      known = &large_constants_.try_emplace(constant.get(), no_value).first->second;
    }
    if (*known == no_value) *known = graph_.add_constant(constant);
    return *known;
  }

  /// Rewrites the node that computes `value`, and then its replacement, for as long as that is a new node.
  ValueId apply_rules(ValueId value, NodeId first_added, Demand demand) {
    Rewriter rewriter(graph_, uses_, demand);
    for (int round = 0; round < most_rules_per_node && graph_.value(value).producer >= first_added; ++round) {
      const NodeId node = graph_.value(value).producer;
      if (graph_.node(node).outputs.size() != 1) break;
      first_added = graph_.node_count();
      Replacement replacement;
      for (auto rule = rules_.begin(); rule != rules_.end() && !replacement; ++rule) {
        replacement = (*rule)(rewriter, node);
      }
      if (replacement) value = replace(value, *replacement, first_added);
      // What a rule adds before it declines is dead code.
      changed_ = changed_ || replacement || graph_.node_count() != first_added;
    }
    return value;
  }

  ValueId replace(ValueId value, ValueId replacement, NodeId first_added) {
    uses_.acquire(replacement);
    std::vector<NodeId> dead = uses_.release(value);
    const NodeId main = graph_.value(replacement).producer;
    if (main >= first_added) origins_.hand_over(std::move(dead), first_added, main);
    return replacement;
  }

  Graph without_replaced_nodes() const {
    Graph result;
    ValueMap map(graph_, result);
    for (const ValueId input : graph_.inputs()) map.copy_as_input(input);
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      if (!uses_.is_live(id)) continue;
      const Node& node = graph_.node(id);
      map.copy_node({node.op, node.inputs, node.outputs, origins_.of(id)});
    }
    map.copy_outputs();
    return result;
  }

  const Rules& rules_;
  Folding folding_;
  bool enters_subgraphs_;
  bool changed_ = false;
  Graph graph_;
  UseCounts uses_{graph_};
  Origins origins_{graph_};
  std::unordered_map<std::string, NodeId> nodes_;
  std::unordered_map<std::string, ValueId> small_constants_;
  std::unordered_map<const Constant*, ValueId> large_constants_;
};

Graph sweep_until_settled(const Graph& graph, const Rules& rules, Folding folding, bool is_subgraph) {
  Graph result;
  for (int count = 0; count < most_sweeps; ++count) {
    // Entering subgraphs on every sweep would take time exponential in their depth.
    Sweep sweep(rules, folding, count == 0);
    result = sweep.run(count == 0 ? graph : result, is_subgraph);
    if (!sweep.changed()) break;
  }
  return result;
}

}  // namespace

Graph rewrite(const Graph& graph, const Rules& rules, Folding folding) {
  return sweep_until_settled(graph, rules, folding, false);
}

}  // namespace plumb::passes
