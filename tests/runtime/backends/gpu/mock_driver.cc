// A Vulkan and OpenCL driver that passes each call to the system's, but fails on demand.

#include "mock_driver.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

extern "C" MockSettings mock_settings;
MockSettings mock_settings;

namespace {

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

}  // namespace

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* pName) {
  const std::string_view name = pName;
  if (mock_settings.has_full_heap) {
    if (name == "vkGetPhysicalDeviceMemoryProperties") return reinterpret_cast<PFN_vkVoidFunction>(read_two_heaps);
    if (name == "vkGetBufferMemoryRequirements") return reinterpret_cast<PFN_vkVoidFunction>(allow_both_heaps);
    if (name == "vkAllocateMemory") return reinterpret_cast<PFN_vkVoidFunction>(allocate_in_second_heap);
  }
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
  FALLIBLE(vkQueueSubmit);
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
  return NEXT(clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, size, waits, wait_list, event, status);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* threads, const size_t* group, cl_uint waits, const cl_event* wait_list,
                              cl_event* event) {
  if (fails(__func__)) return mock_settings.status;
  return NEXT(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, threads, group, waits, wait_list, event);
}

cl_int clFinish(cl_command_queue queue) {
  const cl_int status = NEXT(clFinish)(queue);
  return fails(__func__) ? mock_settings.status : status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
