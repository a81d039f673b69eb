#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plumb/export.h"
#include "plumb/layer.h"
#include "plumb/model.h"
#include "plumb/placement.h"
#include "plumb/runtime.h"
#include "plumb/tensor.h"
#include "plumb/trace.h"

namespace plumb {

/// How a backend may store the float32 tensors between layers. Inputs and outputs keep their types.
enum class Precision { Float32, Float16 };

struct SessionOptions {
  /// Backend names in order of preference, in any letter case. `devices()` lists them.
  std::vector<std::string> backends = {"cpu"};
  /// Whether a node that all the listed backends refuse runs on the CPU, instead of being an error.
  bool allow_fallback = true;
  /// 0 takes the physical performance cores that this process may use.
  int threads = 0;
  /// Caps the CPU code path: "scalar", "avx2", ... Empty takes the best one.
  std::string isa;
  /// An index into the devices of the first listed backend that is present.
  int device = 0;
  Precision precision = Precision::Float32;
  /// Told once of each skipped backend, fallback and option without effect. The library itself prints nothing.
  std::function<void(const std::string& message)> on_warning;
  /// Source nodes, by their own name or their result's, that run on the CPU whatever the other backends accept.
  std::vector<std::string> pinned_to_cpu;
  /// Runs the model's stored self-test first. A backend that fails it is skipped with a warning, for the next one.
  bool self_test = false;
  /// A file that remembers the self-test's verdicts, so that each driver is tested once. Empty tests every session.
  std::string self_test_record;
  /// Told of each layer, allocation, transfer and submit. It must not throw.
  std::function<void(const TraceEvent& event)> on_trace;
  /// Paths of plugin libraries (plumb/plugin.h), which add backends and custom operators. Loading one runs its code.
  std::vector<std::string> plugins;
  /// Fixes the numbers that random operators draw; without it every session draws differently.
  std::optional<std::uint64_t> seed;
  /// Lets backends load the compiled code that an artifact stores for them. Otherwise they compile from the graph.
  bool trusted = false;
  /// Shares threads and GPU devices with other sessions. Without it the session has its own.
  std::optional<Runtime> runtime;
  /// Where compiled GPU pipelines are kept. Empty takes $PLUMB_CACHE_DIR or the user's cache folder, if there is one.
  std::string cache_folder;
};

/// Runs a model, and holds all that a run changes. One thread at a time may use it; give each thread its own.
///
/// Positional inputs follow `signature().inputs`. They may go on with `signature().overridable`, where a null tensor
/// keeps the stored value. Outputs follow `signature().outputs`.
class PLUMB_API Session {
 public:
  explicit Session(Model model, SessionOptions options = {});
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// The outputs are new tensors, which later runs leave alone.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  std::vector<Tensor> run_named(const NamedTensors& inputs);

  /// `run`, with `callbacks` told of every layer. It runs the same plan, and copies each tensor that it shows.
  std::vector<Tensor> run_layers(const std::vector<Tensor>& inputs, const LayerCallbacks& callbacks);

  /// Writes into each of `outputs` that has the right type and shape and overlaps no input, and replaces the others.
  /// With shapes that it has seen and outputs that fit, it allocates nothing, unless a size depends on the data or the
  /// model draws random numbers.
  void run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// Plans for inputs like these, so that the first run need not.
  void prepare(std::span<const Tensor> inputs);

  /// Makes the run that is in progress, if there is one, throw `ErrorCode::Cancelled` when its current step ends.
  /// Any thread or signal handler may call it. The session stays usable, and its variables keep their values.
  void cancel() noexcept;

  /// Gives the variables that a streaming model keeps between runs their initial values again.
  void reset_variables();

  const Model& model() const;
  /// The backends in use, in order of preference.
  const std::vector<std::string>& backends() const;
  /// Of the latest run.
  Placement placement() const;
  /// The most CPU threads that a run uses.
  int threads() const;
  /// The CPU code path in use.
  const std::string& isa() const;

 private:
  friend struct ApiAccess;
  class State;

  /// For a call that runs or changes the session.
  State& state_in_this_process();

  std::unique_ptr<State, void (*)(State*)> state_;
};

}  // namespace plumb
