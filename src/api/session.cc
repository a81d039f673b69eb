#include "plumb/session.h"

#include <random>
#include <set>
#include <utility>

#include "api/backends.h"
#include "api/blobs.h"
#include "api/edge.h"
#include "api/inputs.h"
#include "api/internal.h"
#include "api/pinning.h"
#include "api/plugins.h"
#include "api/self_test.h"
#include "api/variables.h"
#include "core/check.h"
#include "runtime/executor.h"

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

}  // namespace

class PLUMB_HIDDEN Session::State {
 public:
  State(Model shared_model, BackendChoice choice, PinnedNames pinned,
        std::function<void(const std::string&)> on_warning)
      : model(std::move(shared_model)),
        backends(names_of(choice.backends)),
        threads(choice.threads),
        isa(std::move(choice.isa)),
        executor(network_of(model).graph, std::move(choice.backends), std::move(pinned)),
        variables(network_of(model)),
        binder_(network_of(model)),
        on_warning_(std::move(on_warning)),
        pending_warnings_(std::move(choice.warnings)) {}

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
      if (on_warning_) on_warning_(warning);
    }
  }

  const Model model;
  const std::vector<std::string> backends;
  const int threads;
  const std::string isa;
  Executor executor;
  Variables variables;

 private:
  template <class Action>
  void with_graph_inputs(std::span<const Tensor> inputs, const Action& action) {
    guarded([&] {
      check_inputs(model.signature(), inputs);
      action(binder_.bind(inputs));
      binder_.release();
      note_fallbacks();
    });
    report_warnings();
  }

  /// Only a new plan can bring a new fallback, so a warm run does nothing here.
  void note_fallbacks() {
    if (!on_warning_ || backends.size() == 1 || plans_seen_ == executor.plans_made()) return;
    plans_seen_ = executor.plans_made();
    for (const Fallback& fallback : executor.placement().fallbacks) {
      if (!reported_nodes_.emplace(fallback.node, fallback.op).second) continue;
      pending_warnings_.push_back(format("node '{}' ({}) falls back to backend '{}': {}", fallback.node, fallback.op,
                                         fallback.backend, fallback.reason));
    }
  }

  InputBinder binder_;
  std::function<void(const std::string&)> on_warning_;
  std::vector<std::string> pending_warnings_;
  std::set<std::pair<std::string, std::string>> reported_nodes_;
  int64_t plans_seen_ = 0;
};

Session::Session(Model model, SessionOptions options) {
  guarded([&] {
    model = with_plugins(std::move(model), options.plugins);
    const Network& network = network_of(model);
    if (options.self_test) {
      options = without_failing_backends(network, options, [&](const SessionOptions& trial) {
        return run_repeatably(model, trial, self_test_inputs(network.self_test));
      });
    }
    PinnedNames pinned = checked_pins(*network.graph, options);
    BackendChoice choice = choose_backends(options);
    hand_out_blobs(blobs_of(model), options.trusted, choice);
    state_ =
        std::make_unique<State>(std::move(model), std::move(choice), std::move(pinned), std::move(options.on_warning));
    state_->executor.draw_from(options.seed ? *options.seed : fresh_seed());
  });
  state_->report_warnings();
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
  state_->run(inputs, outputs, nullptr);
}

void Session::prepare(std::span<const Tensor> inputs) { state_->prepare(inputs); }

void Session::reset_variables() {
  guarded([&] { state_->variables.reset(); });
}

const Model& Session::model() const { return state_->model; }
const std::vector<std::string>& Session::backends() const { return state_->backends; }
int Session::threads() const { return state_->threads; }
const std::string& Session::isa() const { return state_->isa; }

Placement Session::placement() const {
  return guarded([&] { return state_->executor.placement(); });
}

Session::State& ApiAccess::state(const Session& session) { return *session.state_; }

void run_observed(Session& session, std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer& observer) {
  ApiAccess::state(session).run(inputs, outputs, &observer);
}

void repeat_draws(Session& session) { ApiAccess::state(session).executor.draw_from(std::nullopt); }

std::vector<Tensor> run_repeatably(const Model& model, const SessionOptions& options,
                                   const std::vector<Tensor>& inputs) {
  Session session(model, options);
  repeat_draws(session);
  return session.run(inputs);
}

size_t arena_bytes(const Session& session) { return ApiAccess::state(session).executor.arena_bytes(); }

}  // namespace plumb
