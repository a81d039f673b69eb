#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plumb/devices.h"
#include "plumb/session.h"
#include "runtime/plan/backend.h"
#include "runtime/session/resources.h"

namespace plumb {

enum class GpuApi { Vulkan, OpenCl };

/// Why this machine or build lacks the backend, or nothing. This is what loads its driver.
std::optional<std::string> gpu_absence(GpuApi api);
std::vector<DeviceInfo> gpu_devices(GpuApi api);
std::unique_ptr<Backend> make_gpu_backend(GpuApi api, const SessionOptions& options, Resources& resources);

}  // namespace plumb
