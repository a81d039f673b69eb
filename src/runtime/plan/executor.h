#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "plumb/placement.h"
#include "runtime/plan/backend.h"

namespace plumb {

/// The source nodes, by their own names or their results', that only the CPU backend may take.
using PinnedNames = std::set<std::string>;

/// Runs one graph on inputs of any shapes that fit it, through a bounded cache of plans that share one arena.
/// One thread at a time may use it.
class Executor {
 public:
  /// `backends` are in order of preference. A node that all of them refuse is an error.
  Executor(GraphPtr graph, std::vector<std::unique_ptr<Backend>> backends, PinnedNames pinned = {});
  ~Executor();

  /// Makes the random operators draw new numbers in each run, from the start of the sequence that `seed` fixes. With no
  /// seed, as at first, every run draws what `interpret` does, so that results can be compared.
  void draw_from(std::optional<uint64_t> seed);

  /// Tells the backends of a run elsewhere that writes to the same caches, which outdates their copies.
  void note_other_run();

  /// Plans for these inputs ahead of the first run, as far as no size depends on the data.
  void prepare(std::span<const Tensor> inputs);

  /// Writes into each of `outputs` that already has the right type and shape and overlaps no input, and replaces the
  /// others. A run that finds its plan and its outputs allocates nothing, unless a size depends on the data.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer* observer = nullptr);

  Cancellation& cancellation();

  /// Of the latest run.
  Placement placement() const;
  size_t arena_bytes() const;
  size_t cached_plans() const;
  /// Also those that have left the cache.
  int64_t plans_made() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace plumb
