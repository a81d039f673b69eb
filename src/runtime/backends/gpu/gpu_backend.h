#pragma once

#include <memory>
#include <string>

#include "runtime/backends/gpu/device.h"
#include "runtime/backends/gpu/pipeline_cache.h"
#include "runtime/backends/gpu/tiling.h"
#include "runtime/plan/backend.h"

namespace plumb::gpu {

class DeviceMemory;

struct Options {
  /// Keeps weights and large activations as halves. Products of those also sum in halves, if the device can.
  bool half_storage = false;
  /// Fills each buffer with NaN before its first use and after its last.
  bool poison = false;
  /// Copies through staging memory even if the device's is unified.
  bool always_stage = false;
  /// Lowers the device's own limit.
  size_t largest_block = size_t{1} << 30;
  /// Empty for no file.
  std::string cache_path;
  Warn warn;
  /// From `make_weight_store`, for the same device and `half_storage`. Without it the backend keeps its own weights.
  std::shared_ptr<DeviceMemory> weight_store;
  TileChoices tiles;
};

/// The options that the environment sets for a device of this API: the cache's path, and $PLUMB_GPU_POISON.
Options usual_options(std::string_view api, const Device& device, const std::string& cache_folder);

std::shared_ptr<DeviceMemory> make_weight_store(std::shared_ptr<Device> device, const Options& options);

/// No two backends of one device may be in use at once.
std::unique_ptr<Backend> make_backend(std::string api, std::shared_ptr<Device> device, Options options);

}  // namespace plumb::gpu
