#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/backends/gpu/device.h"

namespace plumb::gpu {

/// Finds the dispatches that must wait, from the memory that those since the last barrier use.
class Hazards {
 public:
  struct Use {
    const Block* block;
    size_t begin;
    size_t end;
    bool writes;
  };

  /// Takes the uses of the next dispatch, and says whether it needs a barrier before it.
  bool add(std::span<const Use> uses) {
    const bool waits = std::ranges::any_of(uses, [&](const Use& use) { return clashes(use); });
    if (waits) pending_.clear();
    pending_.insert(pending_.end(), uses.begin(), uses.end());
    return waits;
  }

 private:
  bool clashes(const Use& use) const {
    return std::ranges::any_of(pending_, [&](const Use& other) {
      return (use.writes || other.writes) && use.block == other.block && use.begin < other.end && other.begin < use.end;
    });
  }

  std::vector<Use> pending_;
};

}  // namespace plumb::gpu
