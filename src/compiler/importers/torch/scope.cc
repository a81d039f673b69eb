#include "compiler/importers/torch/scope.h"

#include <algorithm>

#include "compiler/importers/torch/operator_table.h"
#include "compiler/importers/torch/operators/indexing.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/indexing.h"

namespace plumb::torch {
namespace {

using Kind = Argument::Kind;

/// A reshape needs no copy if an axis of the result ends wherever the memory, read in order, jumps.
bool reshapes_without_copy(const TensorMeta& from, const TensorMeta& to) {
  std::set<int64_t> kept{1};
  int64_t count = 1;
  for (int axis = to.rank() - 1; axis >= 0; --axis) kept.insert(count = checked_mul(count, to.example_sizes[axis]));
  count = 1;
  std::optional<int64_t> next_stride;
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    const int64_t size = from.example_sizes[axis];
    if (size == 1) continue;
    if (next_stride && next_stride != from.strides[axis] && !kept.contains(count)) return false;
    next_stride = checked_mul(from.strides[axis], size);
    count = checked_mul(count, size);
  }
  return true;
}

bool shares_memory(const FxNode& node, Memory memory, const TensorMeta& from, const TensorMeta& to) {
  const Argument* copy = node.input("copy");
  switch (memory) {
    case Memory::Own: return false;
    case Memory::View:
    case Memory::Same: return true;
    case Memory::ViewIfPossible: return reshapes_without_copy(from, to);
    case Memory::SameIfPossible: break;
  }
  return from.dtype == to.dtype && from.strides == to.strides && (copy == nullptr || copy->integer == 0);
}

/// Checks a result against PyTorch's record of it, and tells the shape rules the extents that only the record has.
Expr as_recorded(Expr value, const TensorMeta& meta) {
  const Type recorded = meta.type();
  Shape known(meta.rank(), 0);
  bool adds_knowledge = value.rank() < 0;
  bool fits = value.rank() < 0 || value.rank() == meta.rank();
  for (int axis = 0; fits && axis < meta.rank(); ++axis) {
    if (recorded.dim(axis) < 0) continue;
    known[axis] = recorded.dim(axis);
    adds_knowledge = adds_knowledge || (value.dim(axis) < 0 && known[axis] > 0);
    fits = value.dim(axis) < 0 || value.dim(axis) == known[axis];
  }
  if (!fits) fail(ErrorCode::Unsupported, "Plumb would compute {}, where the file records {}", value.type(), recorded);
  value = value.cast(recorded.dtype);
  return adds_knowledge ? value.reshape(known) : value;
}

}  // namespace

Scope::Scope(ProgramState& state, Builder& builder, const FxGraph& graph, std::string prefix)
    : state_(state), builder_(builder), graph_(graph), prefix_(std::move(prefix)) {
  for (const FxNode& node : graph.nodes) {
    for (const auto& input : node.inputs) mark_used(input.second);
  }
  for (const Argument& output : graph.outputs) mark_used(output);
}

void Scope::mark_used(const Argument& argument) {
  if (argument.is_named()) used_.insert(argument.text);
  for (const Argument& item : argument.items) mark_used(item);
}

void Scope::bind(const std::string& name, Slot& slot) {
  require(names_.emplace(name, &slot).second, "'{}' is defined twice", name);
  builder_.graph().add_source(slot.value.id(), {prefix_ + name});
}

void Scope::define(const std::string& name, Expr value, bool stored) {
  Slot& slot = slots_.emplace_back();
  slot.value = as_recorded(value, meta(name));
  slot.stored = stored;
  if (stored) slot.name = name;
  bind(name, slot);
}

Expr Scope::guess(const std::string& name) const { return {builder_, builder_.graph().add_input(meta(name).type())}; }

const TensorMeta& Scope::meta(const std::string& name) const {
  const auto found = graph_.values.find(name);
  require(found != graph_.values.end(), "the type of '{}' is not recorded", name);
  return found->second;
}

const FxNode* Scope::producer(const Argument& argument) const {
  const auto found = producers_.find(argument.text);
  return argument.is_named() && found != producers_.end() ? found->second : nullptr;
}

Scope::Slot& Scope::slot_of(const std::string& name) const {
  const auto found = names_.find(name);
  require(found != names_.end(), "'{}' is not defined: it is no input, and no output of an earlier node", name);
  return *found->second;
}

Expr Scope::value(const Argument& argument) {
  switch (argument.kind) {
    case Kind::None: return {};
    case Kind::Tensor:
    case Kind::Symbol: return read(slot_of(argument.text));
    case Kind::Int: return {builder_, builder_.constant(Tensor::scalar(argument.integer))};
    case Kind::Float: return {builder_, builder_.scalar(DType::Float64, argument.real)};
    case Kind::Bool: return {builder_, builder_.scalar(DType::Bool, argument.real)};
    default: fail(ErrorCode::Unsupported, "only tensors and numbers are supported as values");
  }
}

Expr Scope::read(Slot& slot) {
  if (slot.version != slot.owner->version) {
    slot.value = evaluate(*slot.node, *find_operator(slot.node->target).entry, read(*slot.parent))[slot.output];
    slot.version = slot.owner->version;
  }
  return slot.value;
}

/// The parent of `view`, with `value` in the view's place.
Expr Scope::written_back(const Slot& view, Expr value) {
  const Expr parent = read(*view.parent);
  const SourceOperator& entry = *find_operator(view.node->target).entry;
  const bool recodes =
      meta(view.node->inputs[0].second.text).is_complex != meta(view.node->outputs[view.output].text).is_complex;
  supported_if(!recodes && entry.name.find("conj") == std::string_view::npos,
               "it writes through a view of a complex tensor's parts; make a new tensor instead");
  if (entry.name == "aten.view.dtype") return value.apply(Cast{parent.dtype(), true});
  if (entry.name == "aten.slice" || entry.name == "aten.select") {
    Call call(*this, *view.node, parent);
    return entry.name == "aten.slice" ? with_slice(call, value) : with_selected(call, value);
  }
  const Expr positions = product(parent.shape()).iota().view({parent.shape()});
  Call call(*this, *view.node, positions);
  const Expr taken = entry.lower(call).values[view.output].as_vector();
  return parent.as_vector().apply(ScatterElements{}, {taken, value.as_vector()}).view({parent.shape()});
}

void Scope::write(Slot& slot, Expr value) {
  if (slot.owner->stored) {
    supported_if(prefix_.empty(), "it changes an input of a subgraph; make the change outside it");
    state_.written.insert(slot.owner->name);
  }
  std::vector<std::pair<Slot*, Expr>> chain{{&slot, value}};
  for (Slot* view = &slot; view->parent != nullptr; view = view->parent) {
    const TensorMeta& parent = meta(view->node->inputs[0].second.text);
    chain.emplace_back(view->parent, as_recorded(written_back(*view, chain.back().second), parent));
  }
  const int64_t version = slot.owner->version + 1;
  for (const auto& [changed, content] : chain) {
    changed->value = content;
    changed->version = version;
  }
}

Exprs Scope::evaluate(const FxNode& node, const SourceOperator& entry, Expr self) {
  if (++state_.steps > limits::nodes || builder_.graph().node_count() > limits::nodes) {
    fail(ErrorCode::LimitExceeded, "the model expands past the limit of {} nodes", limits::nodes);
  }
  Call call(*this, node, self);
  Exprs results = entry.lower(call).values;
  call.check_all_read();
  results.resize(node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.outputs[i].is_named()) continue;
    if (results[i]) results[i] = as_recorded(results[i], call.result(i));
    if (!results[i] && call.wants(i)) fail(ErrorCode::Unsupported, "its output {} is not supported", i);
  }
  return results;
}

void Scope::bind_view(const FxNode& node, size_t output, Expr value, Slot& parent) {
  constexpr int most_views = 1000;
  if (parent.depth == most_views) fail(ErrorCode::LimitExceeded, "views are nested past the limit of {}", most_views);
  Slot& slot = slots_.emplace_back();
  slot = {value, false, &parent, &node, output, parent.depth + 1, parent.owner, parent.owner->version};
  bind(node.outputs[output].text, slot);
}

bool Scope::touches_complex(const FxNode& node) const {
  const auto is_complex = [&](const Argument& argument) {
    return argument.kind == Kind::Tensor && meta(argument.text).is_complex;
  };
  return std::any_of(node.outputs.begin(), node.outputs.end(), is_complex) ||
         std::any_of(node.inputs.begin(), node.inputs.end(), [&](const auto& input) {
           return is_complex(input.second) ||
                  std::any_of(input.second.items.begin(), input.second.items.end(), is_complex);
         });
}

void Scope::lower_supported(const FxNode& node) {
  const FoundOperator found = touches_complex(node) ? find_complex_operator(*this, node) : find_operator(node.target);
  if (found.entry == nullptr) fail(ErrorCode::Unsupported, "{}", why_unknown(node.target));
  for (const Argument& output : node.outputs) {
    if (output.is_named() && !(meta(output.text).dtype && meta(output.text).is_dense)) {
      fail(ErrorCode::Unsupported, "complex128, float8 and sparse tensors are not supported");
    }
  }
  const Exprs results = evaluate(node, *found.entry);
  const bool has_self = !node.inputs.empty() && node.inputs[0].second.kind == Kind::Tensor;
  const std::string self = has_self ? node.inputs[0].second.text : "";
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.outputs[i].is_named() || !results[i]) continue;
    const std::string& name = node.outputs[i].text;
    const Memory memory = has_self && !found.copies ? found.entry->memory : Memory::Own;
    if (shares_memory(node, memory, meta(has_self ? self : name), meta(name))) {
      Slot& shared = slot_of(self);
      if (memory == Memory::View || memory == Memory::ViewIfPossible) {
        bind_view(node, i, results[i], shared);
      } else {
        read(shared);
        bind(name, shared);
      }
    } else if (found.in_place && has_self) {
      write(slot_of(self), as_recorded(results[i], meta(self)));
      bind(name, slot_of(self));
    } else {
      define(name, results[i]);
    }
  }
}

void Scope::lower_node(const FxNode& node) {
  const SourceNode source{prefix_ + node.name, node.target};
  builder_.set_origin({source});
  try {
    lower_supported(node);
  } catch (const Error& error) {
    // The builder has already named the node in the errors of shape rules.
    const std::string context = format("node '{}' ({})", source.name, source.op);
    if (error.code() != ErrorCode::Unsupported) {
      if (std::string_view(error.what()).starts_with(context)) throw;
      rethrow_in(context, error);
    }
    if (state_.refused.insert(&node).second) state_.unsupported.push_back({source.op, source.name, error.what()});
    for (const Argument& output : node.outputs) {
      if (output.is_named() && !names_.contains(output.text)) define(output.text, guess(output.text));
    }
  }
  for (const Argument& output : node.outputs) {
    if (output.is_named()) producers_.emplace(output.text, &node);
  }
}

std::vector<std::string> Scope::inputs_behind(const FxNode& node) const {
  std::unordered_set<std::string> seen;
  std::vector<const Argument*> pending{&node.inputs[0].second};
  while (!pending.empty()) {
    const Argument& argument = *pending.back();
    pending.pop_back();
    for (const Argument& item : argument.items) pending.push_back(&item);
    if (!argument.is_named() || !seen.insert(argument.text).second || producer(argument) == nullptr) continue;
    for (const auto& input : producer(argument)->inputs) pending.push_back(&input.second);
  }
  std::vector<std::string> names;
  for (const Argument& input : graph_.inputs) {
    if (input.is_named() && seen.contains(input.text) && !slot_of(input.text).stored) names.push_back(input.text);
  }
  return names;
}

void Scope::add_assertion(const FxNode& node, Expr condition, std::string_view claim) {
  condition = condition.cast(DType::Bool).as_scalar();
  if (state_.checked_in_signature.contains(&node) || condition.known_scalar() == 1) return;
  const std::vector<std::string> inputs = inputs_behind(node);
  const std::string who = inputs.empty()       ? "the inputs break"
                          : inputs.size() == 1 ? format("input '{}' breaks", inputs[0])
                                               : format("inputs {} break", quoted_list(inputs));
  const std::string message = format("{} an assertion of the model: {}", who, claim);
  // A subgraph may never run.
  if (prefix_.empty() && condition.is_constant()) fail(ErrorCode::InvalidArgument, "{}", message);
  assertions_.push_back({condition, message, builder_.origin()});
}

/// A node that no output depends on would be removed.
Expr Scope::asserted(Expr output) {
  for (const Assertion& assertion : assertions_) {
    builder_.set_origin(assertion.origin);
    output = assertion.condition.apply(Assert{assertion.message}, {output});
  }
  return output;
}

Exprs Scope::lower() {
  const Origin origin = builder_.origin();
  for (const FxNode& node : graph_.nodes) lower_node(node);
  Exprs outputs;
  for (const Argument& output : graph_.outputs) outputs.push_back(value(output));
  // The changes to a caller's inputs come first, and are dropped.
  const auto last =
      std::find_if(outputs.rbegin(), outputs.rend(), [](Expr output) { return static_cast<bool>(output); });
  if (last != outputs.rend()) *last = asserted(*last);
  builder_.set_origin(origin);
  return outputs;
}

Exprs Scope::lower_nested(const FxGraph& graph, const Exprs& inputs, Builder& target) const {
  require(graph.inputs.size() == inputs.size(), "its subgraph takes {} inputs, but gets {}", graph.inputs.size(),
          inputs.size());
  Scope inner(state_, target, graph, builder_.origin().front().name + "/");
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A write to an input would not reach the parent's tensor.
    if (graph.inputs[i].is_named()) inner.define(graph.inputs[i].text, inputs[i], true);
  }
  return inner.lower();
}

}  // namespace plumb::torch
