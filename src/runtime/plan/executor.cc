#include "runtime/plan/executor.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <unordered_map>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/core/memory.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/suppression.h"
#include "runtime/plan/plan.h"
#include "runtime/plan/run_listener.h"
#include "runtime/plan/segment.h"
#include "runtime/plan/step_trace.h"

namespace plumb {
namespace {

/// A graph that is planned anew for each kind of input.
struct Plannable {
  GraphPtr graph;
  std::vector<bool> read_by_value;
  int64_t id = 0;  ///< Unlike an address, never used again.
  SliceBounds slices = SliceBounds::Planned;
  int64_t last_planned_run = 0;
  size_t plans_in_that_run = 0;
};

struct CachedPlan {
  Ints key;
  Placement placement;
  std::optional<Plan> bound;
  GraphPtr unsized;
  std::string_view host_backend;
  std::optional<Plannable> rest;
  int64_t last_run = 0;
};
using CachedPlanPtr = std::shared_ptr<CachedPlan>;

/// What passes from one segment to the next, kept so that the next run can reuse it.
struct Handover {
  std::vector<Tensor> bound_results;
  std::vector<Tensor> rest_inputs;  ///< They may share the elements of the caller's inputs.
};

/// Keeps no input alive past its run. The shapes keep their memory, so the next run need not allocate.
void release_inputs(std::deque<Handover>* handovers) {
  for (Handover& handover : *handovers) std::ranges::fill(handover.rest_inputs, Tensor());
}

class HostStep final : public StepView {
 public:
  HostStep(std::string_view backend, const Graph& graph, NodeId id, const std::vector<Tensor>& tensors)
      : backend_(backend), graph_(graph), info_{"host", {id}, {}, graph.node(id).outputs}, tensors_(tensors) {
    for (const ValueId input : graph.node(id).inputs) {
      if (input != no_value && graph.constant(input) == nullptr) info_.inputs.push_back(input);
    }
  }
  std::string_view backend() const override { return backend_; }
  const Graph& graph() const override { return graph_; }
  const StepInfo& info() const override { return info_; }
  Tensor read(ValueId value) const override { return tensors_[value].clone(); }

 private:
  std::string_view backend_;
  const Graph& graph_;
  StepInfo info_;
  const std::vector<Tensor>& tensors_;
};

}  // namespace

class Executor::State {
 public:
  State(GraphPtr graph, std::vector<std::unique_ptr<Backend>> backends, PinnedNames pinned)
      : backends_(std::move(backends)), pinned_(std::move(pinned)), root_(make_plannable(std::move(graph))) {
    for (const std::unique_ptr<Backend>& backend : backends_) {
      if (auto* listener = dynamic_cast<RunListener*>(backend.get())) listeners_.push_back(listener);
    }
  }

  void announce_run() {
    for (RunListener* listener : listeners_) listener->begin_run();
  }

  void draw_from(std::optional<uint64_t> seed) {
    next_draw_ = {seed.value_or(0), 0};
    draws_afresh_ = seed.has_value();
  }

  void prepare(std::span<const Tensor> inputs) {
    start_run(inputs);
    find_plan(root_, inputs);
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer* observer) {
    if (outputs.size() != root_.graph->outputs().size()) {
      fail(ErrorCode::InvalidArgument, "the model gives {} outputs, but there is room for {}",
           root_.graph->outputs().size(), outputs.size());
    }
    start_run(inputs);
    announce_run();
    // State that is fed back may be one list, in which replacing an output would also replace an input.
    const std::less<> before;
    const bool one_list =
        before(inputs.data(), outputs.data() + outputs.size()) && before(outputs.data(), inputs.data() + inputs.size());
    const std::vector<Tensor> kept(inputs.begin(), one_list ? inputs.end() : inputs.begin());
    const Draw draw = next_draw_;
    if (draws_afresh_) ++next_draw_.turn;
    if (one_list) inputs = kept;
    const std::unique_ptr<std::deque<Handover>, decltype(&release_inputs)> release(&handovers_, release_inputs);
    const CachedPlanPtr last = run_to_last_segment(root_, inputs, draw, handovers_, observer);
    last->bound->run(inputs, outputs, arena_.get(), observer, cancellation);
  }

  Placement placement() const {
    Placement total;
    for (const CachedPlanPtr& plan : cache_) {
      if (plan->last_run != run_count_) continue;
      for (const auto& [backend, nodes] : plan->placement.nodes_by_backend) total.nodes_by_backend[backend] += nodes;
      total.fallbacks.insert(total.fallbacks.end(), plan->placement.fallbacks.begin(), plan->placement.fallbacks.end());
    }
    return total;
  }

  Cancellation cancellation;

  size_t arena_bytes() const { return arena_bytes_; }
  size_t cached_plans() const { return cache_.size(); }
  int64_t plans_made() const { return plans_made_; }

 private:
  static constexpr size_t usual_plans = 16;
  /// One run may need more plans than usual, and keeps them up to this number.
  static constexpr size_t most_plans = 256;

  Plannable make_plannable(GraphPtr graph) {
    std::vector<bool> read_by_value = inputs_read_by_value(*graph);
    return {std::move(graph), std::move(read_by_value), next_id_++};
  }

  void start_run(std::span<const Tensor> inputs) {
    const auto given = [](const Tensor& input) { return static_cast<bool>(input); };
    if (inputs.size() != root_.graph->inputs().size() || !std::all_of(inputs.begin(), inputs.end(), given)) {
      fail(ErrorCode::InvalidArgument, "the model takes {} inputs, and not all were given",
           root_.graph->inputs().size());
    }
    ++run_count_;
  }

  /// Returns the plan of the last segment, and points `inputs` at what that takes.
  CachedPlanPtr run_to_last_segment(Plannable& whole, std::span<const Tensor>& inputs, Draw draw,
                                    std::deque<Handover>& handovers, Observer* observer) {
    CachedPlanPtr plan = find_plan(whole, inputs);
    for (size_t depth = 0; plan->rest; ++depth) {
      if (depth == handovers.size()) handovers.emplace_back();
      Handover& handover = handovers[depth];
      handover.bound_results.resize(plan->bound->output_count());
      plan->bound->compute(inputs, handover.bound_results, arena_.get(), observer, cancellation);
      run_unsized(*plan, inputs, handover, draw, StepTracer(backends_.back()->trace(), observer).if_tracing());
      inputs = handover.rest_inputs;
      plan = find_plan(*plan->rest, inputs);
    }
    return plan;
  }

  void run_unsized(const CachedPlan& plan, std::span<const Tensor> bound_inputs, Handover& handover, Draw draw,
                   Observer* observer) {
    const auto handed = [&](size_t i) -> const Tensor& {
      return plan.bound->result(i, bound_inputs, handover.bound_results);
    };
    const Graph& graph = *plan.unsized;
    handover.rest_inputs.resize(graph.outputs().size());
    if (graph.node_count() == 0) {
      // Its outputs are then its inputs, in order.
      for (size_t i = 0; i < graph.outputs().size(); ++i) handover.rest_inputs[i] = handed(i);
      return;
    }
    std::vector<Tensor> tensors(graph.value_count());
    for (size_t i = 0; i < graph.inputs().size(); ++i) tensors[graph.inputs()[i]] = handed(i);
    for (NodeId id = 0; id < graph.node_count(); ++id) {
      const Node& node = graph.node(id);
      std::vector<Tensor> inputs;
      inputs.reserve(node.inputs.size());
      for (const ValueId input : node.inputs) {
        const Constant* constant = graph.constant(input);
        inputs.push_back(constant != nullptr ? constant->tensor() : input == no_value ? Tensor() : tensors[input]);
      }
      const HostStep step(plan.host_backend, graph, id, tensors);
      if (observer != nullptr) observer->before_step(step);
      std::vector<Tensor> results =
          node.op.as<Loop>() != nullptr ? run_loop(node, Inputs(inputs, draw)) : evaluate_node(node, inputs, draw);
      for (size_t i = 0; i < results.size(); ++i) tensors[node.outputs[i]] = std::move(results[i]);
      if (observer != nullptr) observer->after_step(step);
    }
    for (size_t i = 0; i < graph.outputs().size(); ++i) handover.rest_inputs[i] = tensors[graph.outputs()[i]];
  }

  /// An observer sees a loop as one step.
  std::vector<Tensor> run_loop(const Node& node, const Inputs& inputs) {
    const Loop& loop = *node.op.as<Loop>();
    auto known = bodies_.find(loop.body.get());
    if (known == bodies_.end()) known = bodies_.emplace(loop.body.get(), make_plannable(loop.body)).first;
    Plannable& body = known->second;
    std::deque<Handover> handovers;
    try {
      return loop.iterate(inputs, [&](std::span<const Tensor> body_inputs, Draw draw) {
        return run_turn(body, body_inputs, draw, handovers);
      });
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  }

  std::vector<Tensor> run_turn(Plannable& body, std::span<const Tensor> arguments, Draw draw,
                               std::deque<Handover>& handovers) {
    std::span<const Tensor> inputs = arguments;
    const CachedPlanPtr last = run_to_last_segment(body, inputs, draw, handovers, nullptr);
    std::vector<Tensor> outputs(body.graph->outputs().size());
    last->bound->compute(inputs, outputs, arena_.get(), nullptr, cancellation);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]) continue;
      const Tensor& held = last->bound->result(i, inputs, outputs);
      // The next turn overwrites what the segments handed over, but never an argument.
      const bool lasts = std::ranges::any_of(arguments, [&](const Tensor& it) { return it.bytes() == held.bytes(); });
      outputs[i] = lasts ? held : held.clone();
    }
    return outputs;
  }

  /// A loop whose Slice moves along with it would need a plan for each turn.
  void stop_planning_moving_slices(Plannable& plannable) {
    if (std::exchange(plannable.last_planned_run, run_count_) != run_count_) plannable.plans_in_that_run = 0;
    if (++plannable.plans_in_that_run != usual_plans || !backends_.back()->on_host()) return;
    std::vector<bool> read_by_value = inputs_read_by_value(*plannable.graph, SliceBounds::OnHost);
    if (read_by_value != plannable.read_by_value)
      plannable = {plannable.graph, std::move(read_by_value), next_id_++, SliceBounds::OnHost};
  }

  void make_key(const Plannable& plannable, std::span<const Tensor> inputs) {
    key_.assign(1, plannable.id);
    for (size_t i = 0; i < inputs.size(); ++i) {
      key_.push_back(inputs[i].rank() * dtype_count + static_cast<int>(inputs[i].dtype()));
      key_.insert(key_.end(), inputs[i].shape().begin(), inputs[i].shape().end());
      if (!plannable.read_by_value[i] || inputs[i].size() == 0) continue;
      const size_t start = key_.size();
      key_.resize(start + (inputs[i].byte_size() + sizeof(int64_t) - 1) / sizeof(int64_t));
      std::memcpy(&key_[start], inputs[i].bytes(), inputs[i].byte_size());
    }
  }

  /// The cache is kept in order of use, the latest last.
  CachedPlanPtr find_plan(Plannable& plannable, std::span<const Tensor> inputs) {
    make_key(plannable, inputs);
    const auto found =
        std::find_if(cache_.rbegin(), cache_.rend(), [&](const CachedPlanPtr& plan) { return plan->key == key_; });
    if (found != cache_.rend()) {
      std::rotate(found.base() - 1, found.base(), cache_.end());
    } else {
      cache_.push_back(make_plan(plannable, inputs));
      ++plans_made_;
      stop_planning_moving_slices(plannable);
      const auto is_stale = [&] { return cache_.front()->last_run < run_count_ - 1; };
      while (cache_.size() > most_plans || (cache_.size() > usual_plans && is_stale())) cache_.erase(cache_.begin());
    }
    cache_.back()->last_run = run_count_;
    reserve_arena(cache_.back()->bound->arena_bytes());
    return cache_.back();
  }

  CachedPlanPtr make_plan(const Plannable& plannable, std::span<const Tensor> inputs) {
    Segment segment =
        bind_segment(*plannable.graph, inputs, plannable.read_by_value, plannable.slices, *backends_.front());
    auto plan = std::make_shared<CachedPlan>();
    plan->key = key_;
    plan->last_run = run_count_;
    plan->bound.emplace(std::move(segment.bound), backends_, pinned_, plan->placement);
    if (!segment.rest) return plan;
    plan->rest = make_plannable(std::move(segment.rest));
    plan->unsized = std::move(segment.unsized);
    plan->host_backend = backends_.front()->name();
    for (const Node& node : plan->unsized->nodes()) {
      // Neither of these computes anything on the host.
      if (node.op.as<Loop>() == nullptr && node.op.as<ListBoxes>() == nullptr)
        plan->host_backend = place_on_host(node, backends_, plan->placement).name();
    }
    return plan;
  }

  void reserve_arena(size_t bytes) {
    if (arena_ && bytes <= arena_bytes_) return;
    arena_ = nullptr;
    arena_ = allocate(bytes);
    arena_bytes_ = bytes;
    if (bytes > 0)
      backends_.back()->trace().instant("block", "host arena", {{"allocator", "activations"}},
                                        {{"block", 0}, {"size", bytes}});
  }

  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<RunListener*> listeners_;
  PinnedNames pinned_;
  int64_t next_id_ = 0;
  Plannable root_;
  std::unordered_map<const Graph*, Plannable> bodies_;
  std::vector<CachedPlanPtr> cache_;
  Ints key_;
  int64_t run_count_ = 0;
  int64_t plans_made_ = 0;
  Draw next_draw_;
  bool draws_afresh_ = false;
  std::deque<Handover> handovers_;
  std::shared_ptr<std::byte> arena_;
  size_t arena_bytes_ = 0;
};

Executor::Executor(GraphPtr graph, std::vector<std::unique_ptr<Backend>> backends, PinnedNames pinned)
    : state_(std::make_unique<State>(std::move(graph), std::move(backends), std::move(pinned))) {}

Executor::~Executor() = default;

void Executor::draw_from(std::optional<uint64_t> seed) { state_->draw_from(seed); }

void Executor::note_other_run() { state_->announce_run(); }

void Executor::prepare(std::span<const Tensor> inputs) { state_->prepare(inputs); }

void Executor::run(std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer* observer) {
  state_->run(inputs, outputs, observer);
}

Cancellation& Executor::cancellation() { return state_->cancellation; }
Placement Executor::placement() const { return state_->placement(); }
size_t Executor::arena_bytes() const { return state_->arena_bytes(); }
size_t Executor::cached_plans() const { return state_->cached_plans(); }
int64_t Executor::plans_made() const { return state_->plans_made(); }

}  // namespace plumb
