#include "runtime/session/gpu.h"

#include "runtime/core/check.h"

#ifdef PLUMB_HAS_GPU
#include "runtime/backends/gpu/gpu_backend.h"
#endif

namespace plumb {

#ifdef PLUMB_HAS_GPU

std::vector<DeviceInfo> gpu_devices(GpuApi api) {
  return api == GpuApi::Vulkan ? gpu::vulkan_devices() : gpu::opencl_devices();
}

std::unique_ptr<Backend> make_gpu_backend(GpuApi api, const SessionOptions& options, Resources& resources) {
  const std::string name = api == GpuApi::Vulkan ? "vulkan" : "opencl";
  // OpenCL's queue must be made to keep times.
  const bool timed = api == GpuApi::OpenCl && options.on_trace;
  const std::string key = format("{} {} {}", name, options.device, timed);
  auto device = resources.shared<gpu::Device>(key, [&] {
    return api == GpuApi::Vulkan ? gpu::open_vulkan(options.device) : gpu::open_opencl(options.device, timed);
  });
  gpu::Options how = gpu::usual_options(name, *device, options.cache_folder);
  how.half_storage = options.precision == Precision::Float16;
  how.warn = options.on_warning;
  // A trace tells of each weight from its upload to its release, so a traced session keeps its own.
  if (!options.on_trace) {
    how.weight_store = resources.shared<gpu::DeviceMemory>(format("{} weights {}", key, how.half_storage),
                                                           [&] { return gpu::make_weight_store(device, how); });
  }
  return gpu::make_backend(name, std::move(device), std::move(how));
}

#else

std::vector<DeviceInfo> gpu_devices(GpuApi /*api*/) {
  fail(ErrorCode::Device, "this build of Plumb does not include it");
}

std::unique_ptr<Backend> make_gpu_backend(GpuApi /*api*/, const SessionOptions& /*options*/, Resources& /*resources*/) {
  fail(ErrorCode::Device, "this build of Plumb has no GPU backends");
}

#endif

std::optional<std::string> gpu_absence(GpuApi api) {
  try {
    gpu_devices(api);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace plumb
