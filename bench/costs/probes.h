#pragma once

#include <functional>
#include <vector>

#include "runtime/backends/cpu/kernels/kernels.h"

namespace plumb::cpu {

/// Work that fits the caches, for one field of `Costs`.
struct Probe {
  const char* field;
  int64_t units;  ///< How many times the work pays that cost.
  std::function<void()> run;
};

/// One for each field, in their order.
std::vector<Probe> probes_of(const Kernels& kernels);

}  // namespace plumb::cpu
