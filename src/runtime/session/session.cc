#include "plumb/session.h"

#include <random>
#include <set>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/plan/executor.h"
#include "runtime/session/backends.h"
#include "runtime/session/blobs.h"
#include "runtime/session/edge.h"
#include "runtime/session/inputs.h"
#include "runtime/session/model_access.h"
#include "runtime/session/pinning.h"
#include "runtime/session/plugins.h"
#include "runtime/session/self_test.h"
#include "runtime/session/session_access.h"
#include "runtime/session/variables.h"

namespace plumb {
namespace {

std::vector<std::string> names_of(const std::vector<std::unique_ptr<Backend>>& backends) {
  std::vector<std::string> names;
  names.reserve(backends.size());
  for (const std::unique_ptr<Backend>& backend : backends) names.emplace_back(backend->name());
  return names;
}

uint64_t fresh_seed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

std::shared_ptr<Resources> resources_for(const SessionOptions& options) {
  if (!options.runtime) return make_resources(0);
  const std::shared_ptr<Resources>& shared = ApiAccess::resources(*options.runtime);
  return shared->is_inherited() ? make_resources(shared->default_threads()) : shared;
}

}  // namespace

class PLUMB_HIDDEN Session::State {
 public:
  /// The caller has the turn of `shared`.
  State(Model shared_model, SessionOptions given, std::shared_ptr<Resources> shared, BackendChoice choice,
        PinnedNames pinned)
      : model(std::move(shared_model)),
        options(std::move(given)),
        resources(std::move(shared)),
        backends(names_of(choice.backends)),
        threads(choice.threads),
        isa(std::move(choice.isa)),
        executor(network_of(model).graph, std::move(choice.backends), std::move(pinned)),
        variables(network_of(model)),
        binder_(network_of(model)),
        pending_warnings_(std::move(choice.warnings)) {
    executor.draw_from(options.seed ? *options.seed : fresh_seed());
  }

  /// A forked child leaves the state as it is: another thread may have been changing it, and no driver works there.
  static void release(State* state) {
    const std::shared_ptr<Resources> resources = state->resources;
    if (resources->is_inherited()) return;
    const auto turn = resources->take_turn();
    delete state;
  }

  void prepare(std::span<const Tensor> inputs) {
    with_graph_inputs(inputs, [&](std::span<const Tensor> bound) { variables.prepare(executor, bound); });
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer* observer) {
    with_graph_inputs(inputs,
                      [&](std::span<const Tensor> bound) { variables.run(executor, bound, outputs, observer); });
  }

  /// Not guarded: what the caller's function throws reaches the caller unchanged.
  void report_warnings() {
    for (const std::string& warning : std::exchange(pending_warnings_, {})) {
      if (options.on_warning) options.on_warning(warning);
    }
  }

  const Model model;
  const SessionOptions options;
  const std::shared_ptr<Resources> resources;
  const std::vector<std::string> backends;
  const int threads;
  const std::string isa;
  Executor executor;
  Variables variables;
  std::atomic<bool> is_running = false;

 private:
  template <class Action>
  void with_graph_inputs(std::span<const Tensor> inputs, const Action& action) {
    executor.cancellation().requested = false;
    guarded([&] {
      const auto turn = resources->take_turn();
      is_running = true;
      const std::unique_ptr<State, void (*)(State*)> running(this, [](State* state) { state->is_running = false; });
      check_inputs(model.signature(), inputs);
      action(binder_.bind(inputs));
      binder_.release();
      note_fallbacks();
    });
    report_warnings();
  }

  /// Only a new plan can bring a new fallback, so a warm run does nothing here.
  void note_fallbacks() {
    if (!options.on_warning || backends.size() == 1 || plans_seen_ == executor.plans_made()) return;
    plans_seen_ = executor.plans_made();
    for (const Fallback& fallback : executor.placement().fallbacks) {
      if (!reported_nodes_.emplace(fallback.node, fallback.op).second) continue;
      pending_warnings_.push_back(format("node '{}' ({}) falls back to backend '{}': {}", fallback.node, fallback.op,
                                         fallback.backend, fallback.reason));
    }
  }

  InputBinder binder_;
  std::vector<std::string> pending_warnings_;
  std::set<std::pair<std::string, std::string>> reported_nodes_;
  int64_t plans_seen_ = 0;
};

Session::Session(Model model, SessionOptions options) : state_(nullptr, State::release) {
  guarded([&] {
    model = with_plugins(std::move(model), options.plugins);
    const Network& network = network_of(model);
    if (options.self_test) {
      options = without_failing_backends(network, options, [&](const SessionOptions& trial) {
        return run_repeatably(model, trial, self_test_inputs(network.self_test));
      });
    }
    PinnedNames pinned = checked_pins(*network.graph, options);
    const std::shared_ptr<Resources> resources = resources_for(options);
    const auto turn = resources->take_turn();
    BackendChoice choice = choose_backends(options, *resources);
    hand_out_blobs(blobs_of(model), options.trusted, choice);
    state_.reset(new State(std::move(model), std::move(options), resources, std::move(choice), std::move(pinned)));
  });
  state_->report_warnings();
}

/// A forked child gets new threads and plans, and keeps the variables.
Session::State& Session::state_in_this_process() {
  if (!state_->resources->is_inherited()) return *state_;
  const State& inherited = *state_;
  for (const std::string& backend : inherited.backends) {
    if (backend == "cpu" || backend == "reference") continue;
    fail(ErrorCode::Device,
         "backend '{}' does not work in a child that was forked after the session was made; start the child afresh "
         "instead of forking",
         backend);
  }
  if (inherited.is_running && !network_of(inherited.model).variables.empty()) {
    fail(ErrorCode::InvalidArgument,
         "this process was forked during a run, which left the model's variables unfinished; make a new session");
  }
  guarded([&] {
    SessionOptions options = inherited.options;
    options.self_test = false;
    Session fresh(inherited.model, std::move(options));
    fresh.state_->variables.copy_values(inherited.variables);
    state_ = std::move(fresh.state_);
  });
  return *state_;
}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

std::vector<Tensor> Session::run(const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs = guarded([&] { return std::vector<Tensor>(model().signature().outputs.size()); });
  run_into(inputs, outputs);
  return outputs;
}

std::vector<Tensor> Session::run_named(const NamedTensors& inputs) { return run(model().arrange_inputs(inputs)); }

void Session::run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  state_in_this_process().run(inputs, outputs, nullptr);
}

void Session::prepare(std::span<const Tensor> inputs) { state_in_this_process().prepare(inputs); }

void Session::cancel() noexcept { state_->executor.cancellation().requested = true; }

void Session::reset_variables() {
  guarded([&] { state_in_this_process().variables.reset(); });
}

const Model& Session::model() const { return state_->model; }
const std::vector<std::string>& Session::backends() const { return state_->backends; }
int Session::threads() const { return state_->threads; }
const std::string& Session::isa() const { return state_->isa; }

Placement Session::placement() const {
  return guarded([&] { return state_->executor.placement(); });
}

Session::State& ApiAccess::state(Session& session) { return session.state_in_this_process(); }
const Session::State& ApiAccess::state(const Session& session) { return *session.state_; }

void run_observed(Session& session, std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer& observer) {
  ApiAccess::state(session).run(inputs, outputs, &observer);
}

void note_other_run(Session& session) { ApiAccess::state(session).executor.note_other_run(); }

void repeat_draws(Session& session) { ApiAccess::state(session).executor.draw_from(std::nullopt); }

std::vector<Tensor> run_repeatably(const Model& model, const SessionOptions& options,
                                   const std::vector<Tensor>& inputs) {
  Session session(model, options);
  repeat_draws(session);
  return session.run(inputs);
}

void stop_when(Session& session, std::function<bool()> should_stop) {
  ApiAccess::state(session).executor.cancellation().should_stop = std::move(should_stop);
}

size_t arena_bytes(const Session& session) { return ApiAccess::state(session).executor.arena_bytes(); }

}  // namespace plumb
