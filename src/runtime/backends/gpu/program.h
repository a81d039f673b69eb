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

  /// An input that holds a decoder's keys or values. It stays on the device from run to run.
  struct Cache {
    size_t position = 0;
    CacheCopy* copy = nullptr;  ///< `weights` keeps it.
  };
  struct CacheWrite {
    const Node* update = nullptr;
    std::array<int, 3> buffers{};  ///< The new keys and values as float32, and the length with them.
  };

  GraphPtr graph;
  std::vector<Dispatch> dispatches;
  std::map<ProductShape, size_t> products;  ///< The first dispatch of each.
  std::vector<Step> steps;
  std::vector<Region> buffers;
  std::vector<size_t> buffer_bytes;
  std::vector<int> inputs;  ///< Buffers, by position.
  std::vector<int> outputs;
  std::vector<Check> checks;
  std::map<ValueId, Cache> caches;
  std::vector<CacheWrite> cache_writes;
  std::vector<std::optional<View>> views;  ///< By value.
  std::vector<RegionPtr> weights;
};

std::unique_ptr<Program> make_program(Schedule schedule, const Backend& backend, Device& device, DeviceMemory& memory);

}  // namespace plumb::gpu
