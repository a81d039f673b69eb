// A Vulkan and OpenCL driver that passes each call to the system's, but fails on demand, and has the habits
// of real GPUs that software drivers lack.

#include "mock_driver.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

extern "C" MockSettings mock_settings;
MockSettings mock_settings{.gpu_name = std::getenv("MOCK_GPU")};  // NOLINT(concurrency-mt-unsafe)

namespace {

constexpr VkDeviceSize atom = 256;

bool fails(std::string_view name) { return name == mock_settings.failing && mock_settings.successes-- <= 0; }

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}
#define NEXT(name) next<decltype(name)>(#name)

/// A stand-in for a Vulkan function. `Tag` tells those of one type apart.
template <class Tag, class... Arguments>
PFN_vkVoidFunction fallible(Tag /*tag*/, VkResult (*real)(Arguments...), const char* name) {
  static auto* const kept_real = real;
  static const char* const kept_name = name;
  return reinterpret_cast<PFN_vkVoidFunction>(+[](Arguments... arguments) {
    return fails(kept_name) ? static_cast<VkResult>(mock_settings.status) : kept_real(arguments...);
  });
}

/// A device that is lost has stopped, so the real one must finish.
VkResult wait_for(VkQueue queue) {
  const VkResult result = vkQueueWaitIdle(queue);
  return fails("vkQueueWaitIdle") ? static_cast<VkResult>(mock_settings.status) : result;
}

VkResult merge_caches(VkDevice device, VkPipelineCache to, uint32_t count, const VkPipelineCache* from) {
  ++mock_settings.merged_caches;
  return vkMergePipelineCaches(device, to, count, from);
}

void read_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  vkGetPhysicalDeviceProperties(device, properties);
  if (mock_settings.is_incoherent) properties->limits.nonCoherentAtomSize = atom;
  if (mock_settings.gpu_name != nullptr) {
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    std::strncpy(properties->deviceName, mock_settings.gpu_name, sizeof properties->deviceName - 1);
  }
  if (!mock_settings.is_modest) return;
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  properties->limits.maxStorageBufferRange = 1 << 27;
  properties->limits.maxTexelBufferElements = 1 << 16;
}

void read_two_heaps(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  vkGetPhysicalDeviceMemoryProperties(device, memory);
  memory->memoryTypeCount = memory->memoryHeapCount = 2;
  memory->memoryHeaps[1] = {memory->memoryHeaps[0].size, 0};
  constexpr VkMemoryPropertyFlags mappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  memory->memoryTypes[0] = {mappable | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
  memory->memoryTypes[1] = {mappable, 1};
}

void allow_both_heaps(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  vkGetBufferMemoryRequirements(device, buffer, needs);
  needs->memoryTypeBits = 3;
}

VkResult allocate_in_second_heap(VkDevice device, const VkMemoryAllocateInfo* info,
                                 const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  if (info->memoryTypeIndex == 0) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = 0;
  return vkAllocateMemory(device, &real, allocator, memory);
}

void read_cached_type(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  read_two_heaps(device, memory);
  memory->memoryTypes[1].propertyFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
}

/// What the host sees of an incoherent allocation.
struct HostCache {
  std::vector<char> copy;
  void* real = nullptr;
};
std::map<VkDeviceMemory, HostCache> host_caches;

VkResult allocate_with_cache(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                             VkDeviceMemory* memory) {
  VkMemoryAllocateInfo real = *info;
  real.memoryTypeIndex = 0;
  const VkResult result = vkAllocateMemory(device, &real, allocator, memory);
  host_caches[*memory].copy.assign(info->memoryTypeIndex == 1 ? info->allocationSize : 0, '\xff');
  return result;
}

VkResult map_cache(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                   VkMemoryMapFlags flags, void** address) {
  HostCache& cache = host_caches.at(memory);
  const VkResult result = vkMapMemory(device, memory, offset, size, flags, &cache.real);
  *address = cache.copy.empty() ? cache.real : cache.copy.data();
  return result;
}

template <bool Flushes>
VkResult synchronize(VkDevice /*device*/, uint32_t count, const VkMappedMemoryRange* ranges) {
  for (const VkMappedMemoryRange& range : std::span(ranges, count)) {
    HostCache& cache = host_caches.at(range.memory);
    const VkDeviceSize end = range.offset + range.size;
    if (range.offset % atom != 0 || end > cache.copy.size() || (end % atom != 0 && end != cache.copy.size()))
      return VK_ERROR_VALIDATION_FAILED_EXT;
    char* real = static_cast<char*>(cache.real) + range.offset;
    char* copy = cache.copy.data() + range.offset;
    std::memcpy(Flushes ? real : copy, Flushes ? copy : real, range.size);
    if (!Flushes) mock_settings.invalidated_bytes += static_cast<int64_t>(range.size);
  }
  return VK_SUCCESS;
}

std::map<VkCommandBuffer, int64_t> recorded_groups;
int64_t unflushed_groups = 0;

bool outlasts_watchdog(int64_t groups) {
  mock_settings.groups += groups;
  return groups > mock_settings.watchdog_groups;
}

VkResult begin_counting(VkCommandBuffer buffer, const VkCommandBufferBeginInfo* info) {
  recorded_groups[buffer] = 0;
  return vkBeginCommandBuffer(buffer, info);
}

void count_groups(VkCommandBuffer buffer, uint32_t first_x, uint32_t first_y, uint32_t first_z, uint32_t x, uint32_t y,
                  uint32_t z) {
  recorded_groups[buffer] += int64_t{x} * y * z;
  vkCmdDispatchBase(buffer, first_x, first_y, first_z, x, y, z);
}

VkResult submit_watched(VkQueue queue, uint32_t count, const VkSubmitInfo* submits, VkFence fence) {
  int64_t groups = 0;
  for (const VkSubmitInfo& submit : std::span(submits, count)) {
    for (VkCommandBuffer buffer : std::span(submit.pCommandBuffers, submit.commandBufferCount))
      groups += recorded_groups[buffer];
  }
  if (fails("vkQueueSubmit")) return static_cast<VkResult>(mock_settings.status);
  return outlasts_watchdog(groups) ? VK_ERROR_DEVICE_LOST : vkQueueSubmit(queue, count, submits, fence);
}

VkResult inspect_module(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* allocator,
                        VkShaderModule* module) {
  constexpr uint32_t execution_mode_with_operand = 4 << 16 | 16;
  constexpr uint32_t signed_zero_inf_nan_preserve = 4461;
  constexpr uint32_t first_spec_constant = 48;
  constexpr uint32_t last_spec_constant = 52;
  ++mock_settings.modules;
  for (size_t at = 5; at < info->codeSize / 4; at += info->pCode[at] >> 16) {
    const uint32_t* words = info->pCode + at;
    if (words[0] == execution_mode_with_operand && words[2] == signed_zero_inf_nan_preserve && words[3] == 32)
      ++mock_settings.modules_that_preserve_nan;
    const uint32_t opcode = words[0] & 0xffff;
    if (opcode >= first_spec_constant && opcode <= last_spec_constant) ++mock_settings.specialisation_constants;
  }
  return vkCreateShaderModule(device, info, allocator, module);
}

VkResult create_if_portable(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                            VkInstance* instance) {
  const bool asks = (info->flags & VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR) != 0 &&
                    std::ranges::count(std::span(info->ppEnabledExtensionNames, info->enabledExtensionCount),
                                       std::string_view("VK_KHR_portability_enumeration")) == 1;
  return asks ? vkCreateInstance(info, allocator, instance) : VK_ERROR_INCOMPATIBLE_DRIVER;
}

cl_int answer(const void* bytes, size_t count, size_t room, void* value, size_t* size) {
  if (value != nullptr) std::memcpy(value, bytes, std::min(room, count));
  if (size != nullptr) *size = count;
  return CL_SUCCESS;
}

}  // namespace

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* pName) {
  const std::string_view name = pName;
  if (mock_settings.has_full_heap) {
    if (name == "vkGetPhysicalDeviceMemoryProperties") return reinterpret_cast<PFN_vkVoidFunction>(read_two_heaps);
    if (name == "vkGetBufferMemoryRequirements") return reinterpret_cast<PFN_vkVoidFunction>(allow_both_heaps);
    if (name == "vkAllocateMemory") return reinterpret_cast<PFN_vkVoidFunction>(allocate_in_second_heap);
  }
#define REPLACE(function, stand_in) \
  if (name == #function) return reinterpret_cast<PFN_vkVoidFunction>(stand_in)
  if (mock_settings.is_incoherent) {
    REPLACE(vkGetPhysicalDeviceMemoryProperties, read_cached_type);
    REPLACE(vkGetBufferMemoryRequirements, allow_both_heaps);
    REPLACE(vkAllocateMemory, allocate_with_cache);
    REPLACE(vkMapMemory, map_cache);
    REPLACE(vkFlushMappedMemoryRanges, synchronize<true>);
    REPLACE(vkInvalidateMappedMemoryRanges, synchronize<false>);
  }
  if (mock_settings.is_layered) REPLACE(vkCreateInstance, create_if_portable);
  REPLACE(vkBeginCommandBuffer, begin_counting);
  REPLACE(vkCmdDispatchBase, count_groups);
  REPLACE(vkQueueSubmit, submit_watched);
  REPLACE(vkCreateShaderModule, inspect_module);
#define FALLIBLE(function) \
  if (name == #function) return fallible([] {}, function, #function)
  FALLIBLE(vkCreateDevice);
  FALLIBLE(vkCreateBuffer);
  FALLIBLE(vkCreateBufferView);
  FALLIBLE(vkAllocateMemory);
  FALLIBLE(vkMapMemory);
  FALLIBLE(vkCreateComputePipelines);
  FALLIBLE(vkAllocateDescriptorSets);
  FALLIBLE(vkAllocateCommandBuffers);
  if (name == "vkQueueWaitIdle") return reinterpret_cast<PFN_vkVoidFunction>(wait_for);
  if (name == "vkMergePipelineCaches") return reinterpret_cast<PFN_vkVoidFunction>(merge_caches);
  if (name == "vkGetPhysicalDeviceProperties") return reinterpret_cast<PFN_vkVoidFunction>(read_properties);
  return NEXT(vkGetInstanceProcAddr)(instance, pName);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
  *status = mock_settings.status;
  return fails(__func__) ? nullptr : NEXT(clCreateBuffer)(context, flags, size, host, status);
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
                         size_t size, cl_uint waits, const cl_event* wait_list, cl_event* event, cl_int* status) {
  *status = mock_settings.status;
  if (fails(__func__)) return nullptr;
  (flags == CL_MAP_WRITE_INVALIDATE_REGION ? mock_settings.bytes_mapped_to_write
                                           : mock_settings.bytes_mapped_to_read) += static_cast<int64_t>(size);
  return NEXT(clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, size, waits, wait_list, event, status);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* threads, const size_t* group, cl_uint waits, const cl_event* wait_list,
                              cl_event* event) {
  if (fails(__func__)) return mock_settings.status;
  unflushed_groups += static_cast<int64_t>(threads[0] / group[0] * threads[1] / group[1]);
  return NEXT(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, threads, group, waits, wait_list, event);
}

cl_int clFlush(cl_command_queue queue) {
  return outlasts_watchdog(std::exchange(unflushed_groups, 0)) ? CL_OUT_OF_RESOURCES : NEXT(clFlush)(queue);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info key, size_t room, void* value, size_t* size) {
  constexpr cl_device_type gpu = CL_DEVICE_TYPE_GPU;
  constexpr cl_bool no = CL_FALSE;
  if (const char* name = mock_settings.gpu_name) {
    if (key == CL_DEVICE_TYPE) return answer(&gpu, sizeof gpu, room, value, size);
    if (key == CL_DEVICE_NAME) return answer(name, std::strlen(name) + 1, room, value, size);
    // PoCL's images leak, which would hide a leak of Plumb's.
    if (key == CL_DEVICE_IMAGE_SUPPORT) return answer(&no, sizeof no, room, value, size);
  }
  if (key != CL_DEVICE_VERSION || mock_settings.build.empty())
    return NEXT(clGetDeviceInfo)(device, key, room, value, size);
  const std::string version = "OpenCL 1.2 " + std::string(mock_settings.build);
  return answer(version.c_str(), version.size() + 1, room, value, size);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts, const size_t* sizes,
                                     cl_int* status) {
  ++mock_settings.programs_from_source;
  return NEXT(clCreateProgramWithSource)(context, count, texts, sizes, status);
}

cl_int clFinish(cl_command_queue queue) {
  const cl_int status = NEXT(clFinish)(queue);
  return fails(__func__) ? mock_settings.status : status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
