#include "backends/cpu/lowering.h"

#include <algorithm>
#include <climits>

#include "backends/cpu/steps/copy.h"
#include "core/check.h"
#include "core/memory.h"
#include "ops/movement.h"

namespace plumb::cpu {
namespace {

View dense_view(Ref start, const Type& type) { return View::dense(start, type.dtype, *type.shape); }

}  // namespace

Lowering::Lowering(GraphPtr graph, const Kernels& kernels, int threads)
    : graph_(*graph),
      kernels_(kernels),
      threads_(threads),
      uses_(count_uses(graph_)),
      consumers_(graph_.value_count(), no_node),
      lowered_(graph_.node_count()),
      homes_(find_homes(graph_)),
      storage_(graph_.value_count()) {
  schedule_.graph = std::move(graph);
  schedule_.views.resize(graph_.value_count());
  add_buffer({});
  for (size_t i = 0; i < graph_.inputs().size(); ++i) {
    const ValueId input = graph_.inputs()[i];
    schedule_.views[input] = dense_view(add_buffer({Buffer::Kind::Input, i}), graph_.type(input));
  }
  for (size_t i = 0; i < graph_.outputs().size(); ++i) {
    const ValueId output = graph_.outputs()[i];
    storage_[output] = dense_view(add_buffer({Buffer::Kind::Output, i}), graph_.type(output));
  }
  for (NodeId id = 0; id < graph_.node_count(); ++id) {
    for (const ValueId input : graph_.node(id).inputs) {
      if (input != no_value) consumers_[input] = id;
    }
  }
}

Schedule Lowering::run(void (*lower)(Lowering&, const Node&)) {
  for (NodeId id = 0; id < graph_.node_count(); ++id) {
    if (lowered_[id]) continue;
    const Node& node = graph_.node(id);
    try {
      absorb(node);
      lower(*this, node);
      finish_step();
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  }
  for (Lifetime& lifetime : lifetimes_) {
    if (lifetime.first > lifetime.last) lifetime = {};
  }
  const MemoryPlan memory = plan_memory(lifetimes_, memory_alignment);
  for (size_t i = 0; i < lifetimes_.size(); ++i) {
    if (schedule_.buffers[i].kind == Buffer::Kind::Arena) schedule_.buffers[i].index = memory.offsets[i];
  }
  schedule_.buffer_bytes = memory.bytes;
  return std::move(schedule_);
}

void Lowering::finish_step() {
  for (const ValueId value : step_.outputs) {
    if (homes_[value].kind == Home::Kind::Output) emit_copy(*this, *schedule_.views[value], *storage_[value]);
  }
  // An observer may read any input, even one that the kernel has no use for.
  for (const NodeId id : step_.nodes) {
    for (const ValueId input : graph_.node(id).inputs) {
      if (input != no_value && schedule_.views[input]) {
        Lifetime& lifetime = lifetimes_[schedule_.views[input]->start.buffer];
        lifetime.last = static_cast<int>(schedule_.steps.size());
      }
    }
  }
  const size_t first_action = schedule_.steps.empty() ? 0 : schedule_.steps.back().end_action;
  if (step_.kernel.empty()) step_.kernel = first_action == schedule_.actions.size() ? "view" : "copy";
  schedule_.steps.push_back({std::exchange(step_, {}), schedule_.actions.size()});
}

const Node* Lowering::sole_consumer(ValueId value) const {
  const NodeId consumer = consumers_[value];
  return uses_[value] == 1 && consumer != no_node && !lowered_[consumer] ? &graph_.node(consumer) : nullptr;
}

bool Lowering::is_ready(ValueId value) const {
  return value == no_value || schedule_.views[value] || graph_.constant(value) != nullptr;
}

void Lowering::absorb(const Node& node) {
  const auto id = static_cast<NodeId>(&node - graph_.nodes().data());
  lowered_[id] = true;
  step_.nodes.push_back(id);
}

Ref Lowering::add_buffer(Buffer buffer, size_t arena_bytes) {
  schedule_.buffers.push_back(buffer);
  lifetimes_.push_back({arena_bytes, INT_MAX, 0});
  return {static_cast<int>(lifetimes_.size()) - 1, 0};
}

View Lowering::touch(View elements) {
  Lifetime& lifetime = lifetimes_[elements.start.buffer];
  lifetime.last = static_cast<int>(schedule_.steps.size());
  lifetime.first = std::min(lifetime.first, lifetime.last);
  return elements;
}

View Lowering::view(ValueId value) {
  std::optional<View>& known = schedule_.views[value];
  if (!known) {
    const Constant* constant = graph_.constant(value);
    if (constant == nullptr) fail(ErrorCode::Internal, "value {} is read before it is computed", value);
    const Ref start = constant->plain() != nullptr ? add_buffer({Buffer::Kind::Fixed, 0, constant->plain()->bytes()})
                                                   : derived(value, "plain", [&] { return constant->tensor(); });
    known = dense_view(start, constant->type());
  }
  return touch(*known);
}

View Lowering::fitted(const View& source, Fit fit) {
  if (source.fits(fit)) return source;
  View copy = temporary(source.dtype, source.shape);
  emit_copy(*this, source, copy);
  return copy;
}

View Lowering::temporary(DType dtype, const Shape& shape) {
  const Ref start = add_buffer({Buffer::Kind::Arena}, checked_byte_size(dtype, shape));
  return touch(View::dense(start, dtype, shape));
}

View Lowering::hold(Tensor tensor) {
  const Tensor& held = schedule_.owned.emplace_back(std::move(tensor));
  return dense_view(add_buffer({Buffer::Kind::Fixed, 0, held.bytes()}), Type::of(held));
}

Ref Lowering::derived(ValueId constant, const std::string& key, const std::function<Tensor()>& make) {
  return add_buffer({Buffer::Kind::Fixed, 0, graph_.constant(constant)->derived(key, make).bytes()});
}

View Lowering::storage(ValueId value, int depth) {
  if (!storage_[value]) storage_[value] = find_home(value, depth);
  if (!storage_[value]) {
    const Type& type = graph_.type(value);
    storage_[value] = dense_view(add_buffer({Buffer::Kind::Arena}, checked_byte_size(type.dtype, *type.shape)), type);
  }
  return *storage_[value];
}

std::optional<View> Lowering::find_home(ValueId value, int depth) {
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

std::optional<View> Lowering::home(ValueId value) { return find_home(value, 0); }

View Lowering::result(ValueId value, Fit fit, const Ints& order) {
  const bool reordered = !std::is_sorted(order.begin(), order.end());
  std::optional<View> place = home(value);
  if (place && reordered) place = place->permuted(order);
  if (!place || !place->fits(fit)) {
    place = temporary(graph_.type(value).dtype, reordered ? permute(shape(value), order) : shape(value));
  }
  define(value, reordered ? place->permuted(inverse_permutation(order)) : *place);
  return std::move(*place);
}

void Lowering::define(ValueId value, View elements) {
  schedule_.views[value] = touch(std::move(elements));
  step_.outputs.push_back(value);
}

void Lowering::describe(std::string_view kernel, double flops) {
  if (!step_.kernel.empty() && !kernel.empty()) step_.kernel += '+';
  step_.kernel += kernel;
  step_.flops += flops;
}

void Lowering::reserve_scratch(int64_t floats) {
  // Whole pages, so that no core's prefetcher pulls in another's lines.
  const auto bytes = static_cast<int64_t>(checked_byte_size(DType::Float32, {threads_, floats})) / threads_;
  schedule_.scratch_per_thread = std::max<size_t>(schedule_.scratch_per_thread, round_up(bytes, 4096));
}

int Lowering::threads_for(double cycles) const {
  constexpr double least_cycles_per_thread = 3000;
  return static_cast<int>(std::clamp(cycles / least_cycles_per_thread, 1.0, static_cast<double>(threads_)));
}

}  // namespace plumb::cpu
