#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace plumb {

/// A block of memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct MemoryPlan {
  std::vector<size_t> offsets;  ///< One per block, each a multiple of the alignment.
  size_t bytes = 0;
};

/// Places blocks in one arena so that those in use at the same step never overlap. Throws past the memory limit.
MemoryPlan plan_memory(std::span<const Lifetime> blocks, size_t alignment);

}  // namespace plumb
