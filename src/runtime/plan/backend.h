#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/plan/cancellation.h"
#include "runtime/plan/trace.h"
#include "runtime/platform/mapped_file.h"

namespace plumb {

/// One unit of a program's work. Its ids belong to the graph that the program was compiled from.
struct StepInfo {
  std::string kernel;         ///< Such as "conv.winograd", for profiles and traces.
  std::vector<NodeId> nodes;  ///< In graph order, with the views and copies that only feed this step.
  ValueIds inputs;            ///< What the nodes read from outside the step, constants aside.
  ValueIds outputs;           ///< What they leave for later steps or for the caller.
  double flops = 0;           ///< By the plain algorithm, with a multiply-add as two.
};

/// A step as an observer sees it.
class StepView {
 public:
  virtual ~StepView() = default;
  virtual std::string_view backend() const = 0;
  virtual const Graph& graph() const = 0;
  virtual const StepInfo& info() const = 0;
  /// A plain copy of one of the step's inputs (before the step) or outputs (after it).
  virtual Tensor read(ValueId value) const = 0;
};

/// Watches the plan that ships, step by step, and never changes it. A step has finished when `after_step` is called.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void before_step(const StepView& /*step*/) {}
  virtual void after_step(const StepView& /*step*/) {}
};

/// Where one run of a program finds its data: plain host tensors, by the position of the graph's inputs and outputs.
/// No output overlaps an input or another output.
struct RunArguments {
  std::span<const std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* arena = nullptr;  ///< `arena_bytes()` of aligned memory, which other programs use between runs.
  Observer* observer = nullptr;
  const Cancellation* cancellation = nullptr;

  /// Throws if the caller has cancelled the run. A program that can stop between its steps calls it there.
  void check_cancellation() const {
    if (cancellation != nullptr) cancellation->check();
  }
};

/// A partition, compiled. Running it allocates nothing.
class Program {
 public:
  virtual ~Program() = default;
  virtual size_t arena_bytes() const = 0;
  virtual void run(const RunArguments& arguments) = 0;
};

/// Something that runs graphs. An instance belongs to one session and outlives its programs.
///
/// A backend sees only bound graphs: every type is static, every shape operand is a constant, no output of a node is
/// empty unless another of them is not, and there is no control flow.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  /// Whether it computes on the host's own cores, where nodes with data-dependent sizes also run.
  virtual bool on_host() const { return false; }
  /// Why it cannot run this node, or nothing if it can.
  virtual std::optional<std::string> refusal(const Graph& graph, const Node& node) const = 0;
  /// Compiles a graph of accepted nodes. Its outputs are distinct, and each is computed by a node.
  virtual std::unique_ptr<Program> compile(GraphPtr partition) = 0;

  // A backend may keep what it compiled in the artifact, as one opaque blob for each model. `plumb compile -b NAME`
  // calls `start_blob` on a new instance, plans the model on it, and stores the result of `finish_blob` under `name()`.
  // A session that uses the backend calls `use_blob` before its first `compile`.

  /// Called before any `compile`. False if the backend never stores anything.
  virtual bool start_blob() { return false; }
  /// What the calls to `compile` since `start_blob` have made. Their programs are still alive. Empty stores nothing.
  virtual std::vector<std::byte> finish_blob() { return {}; }
  /// `blob` has passed its hash, is aligned to 64 bytes, and may be kept. It may come from another device, driver or
  /// version of Plumb, and the graphs may have other shapes, so it must say itself what it is good for. Returns why it
  /// is of no use, if so: the session warns once, and the backend compiles as if there were none.
  virtual std::optional<std::string> use_blob(const SharedBytes& /*blob*/) { return "it takes no blob"; }

  const Trace& trace() const { return trace_; }
  /// Before the first `compile`.
  void trace_to(Trace::Sink sink) { trace_ = {std::string(name()), std::move(sink)}; }

 private:
  Trace trace_;
};

}  // namespace plumb
