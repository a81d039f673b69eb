#include "runtime/backends/gpu/opencl/platform.h"

#include <algorithm>

#include "runtime/backends/gpu/library.h"
#include "runtime/core/check.h"
#include "runtime/platform/library.h"

namespace plumb::gpu {
namespace opencl {
namespace {

/// CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, which only OpenCL 3.0 answers.
constexpr cl_device_info preferred_group_multiple = 0x1067;

template <class Item, class Function, class... Leading>
std::vector<Item> enumerate(Function function, Leading... leading) {
  cl_uint count = 0;
  if (function(leading..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Item> items(count);
  check(function(leading..., count, items.data(), nullptr), "list its devices");
  return items;
}

bool is_usable(const Driver& cl, cl_device_id device) {
  return cl.text(device, CL_DEVICE_VERSION) >= "OpenCL 1.2" && cl.number<cl_bool>(device, CL_DEVICE_AVAILABLE) != 0 &&
         cl.number<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != 0 &&
         cl.number<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= GROUP_SIZE;
}

bool is_software(const Driver& cl, cl_device_id device) {
  return (cl.number<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
}

DeviceInfo describe(const Driver& cl, cl_device_id device) {
  const auto has = [extensions = cl.text(device, CL_DEVICE_EXTENSIONS)](const char* name) {
    return extensions.find(name) != std::string::npos;
  };
  const auto multiple = cl.number<size_t>(device, preferred_group_multiple);
  return describe_device(
      cl.facts(device),
      {{"api", cl.text(device, CL_DEVICE_VERSION)},
       {"queues", format("1 in order, over {} compute units", cl.number<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS))},
       {"heaps", format("{} MiB device", cl.number<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE) >> 20)},
       {"fp16", yes_or_no(has("cl_khr_fp16"))},
       {"int8", yes_or_no(has("_integer_dot_product"))},
       {"subgroup_size", multiple == 0 ? "unknown" : std::to_string(multiple)}});
}

}  // namespace

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_INVALID_BUFFER_SIZE) {
    fail(ErrorCode::LimitExceeded, "OpenCL cannot {}: out of memory; try fp16 or the cpu backend", action);
  }
  // OpenCL has no status for a lost device. Drivers give one of these.
  const bool may_be_lost = status == CL_OUT_OF_RESOURCES || status == CL_DEVICE_NOT_AVAILABLE ||
                           status == CL_INVALID_COMMAND_QUEUE || status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  fail(ErrorCode::Device, "OpenCL cannot {}: error {}{}", action, status,
       may_be_lost ? "; the device is lost or out of resources, so make a new session" : "");
}

Driver::Driver() {
  void* library = load_driver("PLUMB_OPENCL_LIBRARY", opencl_libraries(), "clGetPlatformIDs");
#define PLUMB_LOAD(name) \
  name = reinterpret_cast<decltype(name)>(find_symbol(library, "cl" #name));  // NOLINT(bugprone-macro-parentheses)
  PLUMB_OPENCL_FUNCTIONS(PLUMB_LOAD)
#undef PLUMB_LOAD
}

std::vector<cl_device_id> Driver::devices() const {
  const std::vector<cl_platform_id> platforms = enumerate<cl_platform_id>(GetPlatformIDs);
  if (platforms.empty()) fail(ErrorCode::Device, "no OpenCL driver is installed");
  std::vector<cl_device_id> usable;
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device : enumerate<cl_device_id>(GetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL})) {
      if (is_usable(*this, device)) usable.push_back(device);
    }
  }
  if (usable.empty())
    fail(ErrorCode::Device, "no device has OpenCL 1.2, a compiler and groups of {} threads", GROUP_SIZE);
  std::stable_partition(usable.begin(), usable.end(), [&](cl_device_id device) { return !is_software(*this, device); });
  return usable;
}

std::string Driver::text(cl_device_id device, cl_device_info key) const {
  size_t size = 0;
  GetDeviceInfo(device, key, 0, nullptr, &size);
  std::vector<char> letters(size + 1);
  GetDeviceInfo(device, key, size, letters.data(), nullptr);
  return letters.data();
}

DeviceFacts Driver::facts(cl_device_id device) const {
  const bool is_unified = number<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
  const DeviceKind gpu = is_unified ? DeviceKind::Integrated : DeviceKind::Discrete;
  // The smallest texel has four halves.
  const bool has_images = number<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) != 0;
  // Mali and Adreno name their driver's build only in the device's version.
  return {
      .name = text(device, CL_DEVICE_NAME),
      .driver = format("{} ({})", text(device, CL_DRIVER_VERSION), text(device, CL_DEVICE_VERSION)),
      .largest_block =
          static_cast<size_t>(std::min<cl_ulong>(number<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE), SIZE_MAX)),
      .unified_memory = is_unified,
      .kind = is_software(*this, device) ? DeviceKind::Software : gpu,
      .caches_host_code = is_software(*this, device),
      .features = {.largest_image =
                       has_images ? std::min(number<size_t>(device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE), SIZE_MAX / 8) * 8
                                  : 0}};
}

}  // namespace opencl

std::vector<DeviceInfo> opencl_devices() {
  const opencl::Driver cl;
  std::vector<DeviceInfo> infos;
  for (cl_device_id device : cl.devices()) infos.push_back(opencl::describe(cl, device));
  return infos;
}

}  // namespace plumb::gpu
