#pragma once

#include "runtime/backends/gpu/program.h"

// A generator owns its caches, and the device keeps copies. Each run writes its new steps to both, so a token moves
// only those, and any run may go to another backend.
namespace plumb::gpu {

#include "runtime/backends/gpu/kernels/cache_parameters.inc"

CacheLayout layout_of_keys(const Shape& cache);
CacheLayout layout_of_values(const Shape& cache);

/// Before a run: uploads each cache whose copy may differ from it.
void refresh_caches(const Schedule& schedule, std::span<const std::byte* const> inputs, DeviceMemory& memory);
/// After it: `results` has the contents of each `CacheWrite`'s buffers in turn.
void update_host_caches(const Schedule& schedule, std::span<const std::byte* const> inputs,
                        std::span<const Tensor> results, const DeviceMemory& memory);

}  // namespace plumb::gpu
