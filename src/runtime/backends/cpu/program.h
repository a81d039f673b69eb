#pragma once

#include <memory>
#include <vector>

#include "runtime/backends/cpu/context.h"
#include "runtime/plan/backend.h"

namespace plumb::cpu {

struct Buffer {
  enum class Kind { Fixed, Input, Output, Arena } kind = Kind::Fixed;
  size_t index = 0;  ///< A position, or an offset into the arena.
  const std::byte* fixed = nullptr;
};

/// A bound graph as the CPU runs it.
struct Schedule {
  struct Step {
    StepInfo info;
    size_t end_action = 0;  ///< It runs the actions from the previous step's end to here; a view has none.
  };

  GraphPtr graph;
  std::vector<Action> actions;
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  std::vector<std::optional<View>> views;  ///< By value.
  std::vector<Tensor> owned;               ///< What fixed buffers need beyond the graph's constants.
  size_t buffer_bytes = 0;
  size_t scratch_per_thread = 0;
};

std::unique_ptr<Program> make_program(Schedule schedule, const Kernels& kernels, ThreadPool& pool);

}  // namespace plumb::cpu
