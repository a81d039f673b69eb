#pragma once

#include <optional>

#include "runtime/backends/gpu/memory.h"
#include "runtime/plan/view.h"

namespace plumb::gpu {

/// A bound graph as a device runs it.
struct Schedule {
  struct Step {
    StepInfo info;
    size_t end_dispatch = 0;  ///< It runs those from the previous step's end to here; a view has none.
  };
  /// A word that a kernel sets if its data is wrong.
  struct Check {
    int buffer = 0;
    std::string message;
  };

  GraphPtr graph;
  std::vector<Dispatch> dispatches;
  std::vector<Step> steps;
  std::vector<Region> buffers;
  std::vector<size_t> buffer_bytes;
  std::vector<int> inputs;  ///< Buffers, by position.
  std::vector<int> outputs;
  std::vector<Check> checks;
  std::vector<std::optional<View>> views;  ///< By value.
  std::vector<RegionPtr> weights;
};

std::unique_ptr<Program> make_program(Schedule schedule, const Backend& backend, Device& device, DeviceMemory& memory);

}  // namespace plumb::gpu
