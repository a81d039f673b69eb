#include "plumb/session.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

#include "native/arrays.h"
#include "native/interruption.h"
#include "runtime/core/check.h"
#include "runtime/platform/process.h"
#include "runtime/session/backends.h"
#include "runtime/session/session_access.h"

namespace plumb::python {
namespace {

/// A session that Python's threads take turns at.
class SharedSession {
 public:
  SharedSession(Model model, SessionOptions options) : model_(std::move(model)) {
    for (const TensorInfo& output : model_.signature().outputs) output_names_.push_back(to_text(output.name));
    options.on_warning = warnings_.sink();
    session_ = without_gil([&] { return std::make_unique<Session>(model_, std::move(options)); });
    std::exchange(warnings_, {}).issue();
  }

  SharedSession(const SharedSession&) = delete;
  SharedSession& operator=(const SharedSession&) = delete;
  /// It waits for its runtime's turn, whose holder may need the GIL.
  ~SharedSession() {
    without_gil([&] { session_.reset(); });
  }

  const Model& model() const { return model_; }

  void store_by_name(std::vector<Tensor> outputs, const nb::dict& results) const {
    for (size_t i = 0; i < outputs.size(); ++i) results[output_names_[i]] = to_array(std::move(outputs[i]));
  }

  /// Calls `action` with the session, and without the GIL.
  template <class Action>
  void use(const Action& action) {
    take_turn([&] {
      if (!session_) fail(ErrorCode::InvalidArgument, "the session is closed");
      action(*session_);
    });
  }

  /// `use`, for a run that Ctrl-C, `cancel` or the options may end.
  template <class Action>
  void use_until_interrupted(nb::handle run_options, const Action& action) {
    Interruption interruption(run_options);
    const uint64_t cancellations = cancellations_;
    const auto should_stop = [&] { return cancellations_ != cancellations || interruption.should_stop(); };
    try {
      use([&](Session& session) {
        stop_when(session, std::cref(should_stop));
        action(session);
      });
    } catch (const Error&) {
      interruption.rethrow();
      throw;
    }
  }

  /// Ends the runs that have been asked for so far. It leaves `session_` alone, which another thread may be closing.
  void cancel() { ++cancellations_; }

  void close() {
    take_turn([&] { session_.reset(); });
  }

 private:
  template <class Action>
  void take_turn(const Action& action) {
    if (user_ == std::this_thread::get_id() && mutex_.is_held_in_this_process())
      fail(ErrorCode::InvalidArgument, "a layer callback cannot use the session that it watches");
    without_gil([&] {
      // The lock is awaited without the GIL, which the thread that holds it may need for a callback.
      const std::lock_guard lock(mutex_);
      user_ = std::this_thread::get_id();
      const auto leave = [](SharedSession* left) { left->user_ = std::thread::id(); };
      const std::unique_ptr<SharedSession, decltype(leave)> turn(this, leave);
      action();
      return std::exchange(warnings_, {});
    }).issue();
  }

  const Model model_;
  std::vector<nb::str> output_names_;
  ForkSafeMutex mutex_;
  std::atomic<uint64_t> cancellations_ = 0;
  std::atomic<std::thread::id> user_;
  Warnings warnings_;
  std::unique_ptr<Session> session_;
};

void run(SharedSession& shared, nb::handle inputs, const nb::dict& results, nb::handle run_options) {
  const std::vector<Tensor> tensors = positional_inputs(shared.model(), inputs);
  std::vector<Tensor> outputs;
  shared.use_until_interrupted(run_options, [&](Session& session) { outputs = session.run(tensors); });
  shared.store_by_name(std::move(outputs), results);
}

/// `buffers` has an array or None for each output.
void run_into(SharedSession& shared, nb::handle inputs, const nb::list& buffers, const nb::dict& results) {
  const std::vector<TensorInfo>& declared = shared.model().signature().outputs;
  const std::vector<Tensor> tensors = positional_inputs(shared.model(), inputs);
  std::vector<Tensor> given(declared.size());
  for (size_t i = 0; i < given.size(); ++i) {
    if (!buffers[i].is_none()) given[i] = to_output(buffers[i], declared[i].name);
  }
  std::vector<Tensor> outputs = given;
  shared.use_until_interrupted(nb::none(), [&](Session& session) { session.run_into(tensors, outputs); });
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i] || given[i].bytes() == outputs[i].bytes()) continue;
    fail(ErrorCode::InvalidArgument,
         "output '{}' is {}, but its buffer is {}; it must match, and overlap no input or other output",
         declared[i].name, outputs[i], given[i]);
  }
  shared.store_by_name(std::move(outputs), results);
}

nb::dict by_name(const std::vector<LayerTensor>& tensors) {
  nb::dict arrays;
  for (const LayerTensor& one : tensors) arrays[to_text(one.name)] = to_array(one.tensor);
  return arrays;
}

/// `callback` gets the fields of the package's `Layer`.
std::function<void(const Layer&)> watcher(nb::handle callback) {
  if (callback.is_none()) return nullptr;
  return [callback](const Layer& layer) {
    const nb::gil_scoped_acquire gil;
    nb::list nodes;
    nb::list recomputed;
    for (const std::string& node : layer.nodes) nodes.append(to_text(node));
    for (const LayerTensor& output : layer.outputs) {
      if (output.recomputed) recomputed.append(to_text(output.name));
    }
    callback(to_text(layer.op), nodes, to_text(layer.backend), to_text(layer.kernel), by_name(layer.inputs),
             by_name(layer.outputs), recomputed);
  };
}

void run_layers(SharedSession& shared, nb::handle inputs, const nb::dict& results, nb::handle before, nb::handle after,
                bool recompute_fused) {
  const std::vector<Tensor> tensors = positional_inputs(shared.model(), inputs);
  const LayerCallbacks callbacks = {watcher(before), watcher(after), recompute_fused};
  std::vector<Tensor> outputs;
  shared.use_until_interrupted(nb::none(), [&](Session& session) { outputs = session.run_layers(tensors, callbacks); });
  shared.store_by_name(std::move(outputs), results);
}

std::map<std::string, int64_t> placement(SharedSession& shared) {
  std::map<std::string, int64_t> nodes;
  shared.use([&](Session& session) { nodes = session.placement().nodes_by_backend; });
  std::erase_if(nodes, [](const auto& entry) { return entry.second == 0; });
  return nodes;
}

std::vector<std::string> backends(SharedSession& shared) {
  std::vector<std::string> names;
  shared.use([&](Session& session) { names = session.backends(); });
  return names;
}

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<Runtime>(module, "Runtime").def(nb::init<int>());

  nb::class_<SessionOptions>(module, "SessionOptions")
      .def(nb::init<>())
      .def_rw("backends", &SessionOptions::backends)
      .def_rw("fallback", &SessionOptions::allow_fallback)
      .def_rw("threads", &SessionOptions::threads)
      .def_rw("isa", &SessionOptions::isa)
      .def_rw("device", &SessionOptions::device)
      .def_rw("pin_cpu", &SessionOptions::pinned_to_cpu)
      .def_rw("self_test", &SessionOptions::self_test)
      .def_rw("seed", &SessionOptions::seed, nb::arg().none())
      .def_rw("trusted", &SessionOptions::trusted)
      .def_rw("runtime", &SessionOptions::runtime, nb::arg().none())
      .def_rw("plugins", &SessionOptions::plugins)
      .def_prop_rw(
          "precision",
          [](const SessionOptions& options) { return options.precision == Precision::Float16 ? "fp16" : "fp32"; },
          [](SessionOptions& options, const std::string& word) { options.precision = parse_precision(word); });

  nb::class_<SharedSession>(module, "Session")
      .def(nb::init<Model, SessionOptions>())
      .def("run", run, nb::arg(), nb::arg(), nb::arg().none())
      .def("run_into", run_into)
      .def("cancel", &SharedSession::cancel)
      .def("run_layers", run_layers, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg())
      .def("reset_variables",
           [](SharedSession& shared) { shared.use([](Session& session) { session.reset_variables(); }); })
      .def("placement", placement)
      .def("backends", backends)
      .def("close", &SharedSession::close);
}

}  // namespace plumb::python
