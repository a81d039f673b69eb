#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/partition.h"

namespace plumb {

/// A bound graph as a flat list of compiled programs, with a place for every tensor that passes between them.
class Plan {
 public:
  Plan(Graph bound, Backends backends, const PinnedNames& pinned, Placement& placement);

  size_t arena_bytes() const { return arena_bytes_; }
  size_t output_count() const { return graph_->outputs().size(); }

  /// Keeps each of `outputs` that has the right type and shape and overlaps no other tensor, and replaces the others.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::byte* arena, Observer* observer,
           const Cancellation& cancellation);
  /// As `run`, but it skips each output that is an input, a constant or an earlier output, and so copies nothing.
  void compute(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::byte* arena, Observer* observer,
               const Cancellation& cancellation);
  /// The tensor that holds output `i` after `compute`.
  const Tensor& result(size_t i, std::span<const Tensor> inputs, std::span<const Tensor> outputs) const;

 private:
  struct Location {
    enum class Kind { None, Input, Output, Arena, Constant } kind = Kind::None;
    size_t index = 0;  ///< An offset into the arena, or else a position.
  };
  struct Stage {
    const Backend* backend = nullptr;
    std::unique_ptr<Program> program;
    std::vector<Location> inputs;
    std::vector<Location> outputs;
    std::vector<const std::byte*> input_addresses;
    std::vector<std::byte*> output_addresses;
  };

  std::vector<Location> place_values(const std::vector<Partition>& partitions);
  void provide_output(size_t i, std::span<const Tensor> inputs, std::span<Tensor> outputs) const;
  void run_stages(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::byte* arena, Observer* observer,
                  const Cancellation& cancellation);

  GraphPtr graph_;
  std::vector<Stage> stages_;
  std::vector<Location> results_;  ///< Where each output is found after the last stage.
  std::vector<Tensor> constant_results_;
  size_t shared_bytes_ = 0;  ///< The front of the arena, which holds what passes between stages.
  size_t arena_bytes_ = 0;
};

}  // namespace plumb
