#include "runtime/plan/step_planner.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/flops.h"
#include "runtime/ops/movement.h"
#include "runtime/plan/step_trace.h"

namespace plumb {

StepPlanner::StepPlanner(const Graph& graph)
    : graph_(graph),
      lifetimes_(1),
      views_(graph.value_count()),
      converted_(graph.value_count()),
      uses_(count_uses(graph)),
      first_consumers_(graph.value_count(), no_node),
      lowered_(graph.node_count()),
      homes_(find_homes(graph)),
      storage_(graph.value_count()) {
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    for (const ValueId input : graph.node(id).inputs) {
      if (input != no_value && first_consumers_[input] == no_node) first_consumers_[input] = id;
    }
  }
}

void StepPlanner::lower_nodes(const std::function<void(const Node&)>& lower) {
  for (NodeId id = 0; id < graph_.node_count(); ++id) {
    if (lowered_[id]) continue;
    const Node& node = graph_.node(id);
    try {
      absorb(node);
      lower(node);
      finish_step();
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  }
  for (Lifetime& lifetime : lifetimes_) {
    if (lifetime.first > lifetime.last) lifetime = {};
  }
}

void StepPlanner::finish_step() {
  for (const ValueId value : step_.outputs) {
    if (homes_[value].kind == Home::Kind::Output) copy(*views_[value], touch(*storage_[value]));
  }
  // An observer may read any input, even one that the kernel has no use for.
  for (const NodeId id : step_.nodes) {
    for (const ValueId input : graph_.node(id).inputs) {
      if (input != no_value && views_[input]) lifetimes_[views_[input]->start.buffer].last = step_count_;
    }
  }
  end_step(std::exchange(step_, {}));
  ++step_count_;
}

Ref StepPlanner::add_buffer(size_t arena_bytes) {
  lifetimes_.push_back({arena_bytes, INT_MAX, 0});
  return {static_cast<int>(lifetimes_.size()) - 1, 0};
}

View StepPlanner::view(ValueId value) {
  if (!views_[value]) {
    if (graph_.constant(value) == nullptr) fail(ErrorCode::Internal, "value {} is read before it is computed", value);
    views_[value] = place_constant(value);
  }
  const View& stored = *views_[value];
  const DType wanted = operand_type(value).value_or(stored.dtype);
  if (wanted == stored.dtype) return touch(stored);
  std::optional<View>& converted = converted_[value];
  if (!converted && graph_.constant(value) != nullptr) converted = place_constant(value);
  if (!converted) {
    const Ints order = stored.memory_order();
    converted = temporary(wanted, permute(stored.shape, order)).permuted(inverse_permutation(order));
    copy(touch(stored), *converted);
  }
  return touch(*converted);
}

View StepPlanner::storage(ValueId value, int depth) {
  if (!storage_[value]) storage_[value] = find_home(value, depth);
  if (!storage_[value]) {
    const DType dtype = storage_type(value);
    storage_[value] = View::dense(add_buffer(checked_byte_size(dtype, shape(value))), dtype, shape(value));
  }
  return *storage_[value];
}

const Node* StepPlanner::sole_consumer(ValueId value) const {
  const Node* consumer = uses_[value] == 1 ? first_consumer(value) : nullptr;
  return consumer != nullptr && may_absorb(*consumer) ? consumer : nullptr;
}

const Node* StepPlanner::first_consumer(ValueId value) const {
  const NodeId consumer = first_consumers_[value];
  return consumer != no_node && !lowered_[consumer] ? &graph_.node(consumer) : nullptr;
}

bool StepPlanner::is_ready(ValueId value) const {
  return value == no_value || views_[value] || graph_.constant(value) != nullptr;
}

void StepPlanner::absorb(const Node& node) {
  const auto id = static_cast<NodeId>(&node - graph_.nodes().data());
  lowered_[id] = true;
  step_.nodes.push_back(id);
}

View StepPlanner::touch(View elements) {
  Lifetime& lifetime = lifetimes_[elements.start.buffer];
  lifetime.last = step_count_;
  lifetime.first = std::min(lifetime.first, lifetime.last);
  return elements;
}

View StepPlanner::fitted(const View& source, Fit fit) {
  if (source.fits(fit)) return source;
  View dense = temporary(source.dtype, source.shape);
  copy(source, dense);
  return dense;
}

View StepPlanner::temporary(DType dtype, const Shape& shape) {
  const Ref start = add_buffer(checked_byte_size(dtype, shape));
  return touch(View::dense(start, dtype, shape));
}

std::optional<View> StepPlanner::find_home(ValueId value, int depth) {
  // Bounds the recursion along an endless chain of Concats.
  constexpr int deepest = 256;
  const Home& home = homes_[value];
  if (storage_[value] || home.kind == Home::Kind::None || depth == deepest) return storage_[value];
  const Node& node = graph_.node(home.node);
  if (home.kind == Home::Kind::Part) {
    const View whole = storage(node.outputs[0], depth + 1);
    const int axis = normalize_axis(node.op.as<Concat>()->axis, whole.rank());
    return whole.sliced(axis, home.first, shape(value)[axis]);
  }
  const std::optional<View> later = find_home(node.outputs[0], depth + 1);
  if (!later) return std::nullopt;
  if (home.kind == Home::Kind::Reshaped) return later->reshaped(shape(value));
  return later->permuted(inverse_permutation(node.op.as<Transpose>()->resolve(later->rank())));
}

std::optional<View> StepPlanner::home(ValueId value) { return find_home(value, 0); }

View StepPlanner::result(ValueId value, Fit fit, const Ints& order) {
  const bool reordered = !std::is_sorted(order.begin(), order.end());
  std::optional<View> place = home(value);
  if (place && reordered) place = place->permuted(order);
  if (!place || !place->fits(fit) || (operand_type(value) && place->dtype != storage_type(value))) {
    place = temporary(storage_type(value), reordered ? permute(shape(value), order) : shape(value));
  }
  define(value, reordered ? place->permuted(inverse_permutation(order)) : *place);
  return std::move(*place);
}

void StepPlanner::define(ValueId value, View elements) {
  views_[value] = touch(std::move(elements));
  step_.outputs.push_back(value);
}

void StepPlanner::describe(std::string_view kernel) {
  if (!step_.kernel.empty()) step_.kernel += '+';
  step_.kernel += kernel;
}

void StepPlanner::trace_arena(const Trace& trace, const std::function<Place(int)>& place_of) const {
  std::vector<std::string> names(lifetimes_.size(), "(temporary)");
  for (ValueId value = graph_.value_count() - 1; value >= 0; --value) {
    if (views_[value]) names[views_[value]->start.buffer] = name_of_value(graph_, value);
  }
  // Twice the step, and one more for a release.
  std::vector<std::pair<int64_t, int>> moments;
  for (int buffer = 0; buffer < std::ssize(lifetimes_); ++buffer) {
    if (lifetimes_[buffer].bytes == 0) continue;
    moments.emplace_back(int64_t{2} * lifetimes_[buffer].first, buffer);
    moments.emplace_back(int64_t{2} * lifetimes_[buffer].last + 1, buffer);
  }
  std::sort(moments.begin(), moments.end());
  for (const auto& [moment, buffer] : moments) {
    const Place place = place_of(buffer);
    trace.instant(
        moment % 2 == 0 ? "allocate" : "free", names[buffer], {{"allocator", "activations"}},
        {{"block", place.block}, {"offset", place.offset}, {"size", lifetimes_[buffer].bytes}, {"step", moment / 2}});
  }
}

Tail absorb_tail(StepPlanner& plan, ValueId value, bool with_residual,
                 const std::function<bool(const Node&)>& is_activation) {
  Tail tail{value};
  while (const Node* next = plan.sole_consumer(tail.result)) {
    if (tail.activation == nullptr && is_activation(*next)) {
      tail.activation = next;
    } else {
      const auto* binary = next->op.as<Binary>();
      if (!with_residual || tail.residual != no_value || binary == nullptr || binary->kind != BinaryKind::Add) break;
      const ValueId other = next->inputs[next->inputs[0] == tail.result ? 1 : 0];
      if (!plan.is_ready(other) || plan.shape(next->outputs[0]) != plan.shape(value)) break;
      tail.residual = other;
      tail.residual_last = tail.activation != nullptr;
    }
    plan.absorb(*next);
    tail.result = next->outputs[0];
  }
  return tail;
}

void complete_step_info(const Graph& graph, StepInfo& step) {
  std::sort(step.nodes.begin(), step.nodes.end());
  step.flops = 0;
  for (const NodeId id : step.nodes) {
    step.flops += count_flops(graph, graph.node(id));
    for (const ValueId input : graph.node(id).inputs) {
      const bool from_outside = input != no_value && graph.constant(input) == nullptr &&
                                !std::binary_search(step.nodes.begin(), step.nodes.end(), graph.value(input).producer);
      if (from_outside && std::count(step.inputs.begin(), step.inputs.end(), input) == 0) step.inputs.push_back(input);
    }
  }
}

}  // namespace plumb
