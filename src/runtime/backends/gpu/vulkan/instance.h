#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <vector>

#include "runtime/backends/gpu/device.h"

// clang-format off
#define PLUMB_VULKAN_FUNCTIONS(X) \
  X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties) \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2) \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties) \
  X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueWaitIdle) \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory) \
  X(MergePipelineCaches) X(CreateBufferView) X(DestroyBufferView) \
  X(AllocateMemory) X(FreeMemory) X(MapMemory) X(CreateShaderModule) X(DestroyShaderModule) \
  X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreatePipelineLayout) X(DestroyPipelineLayout) \
  X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData) X(CreateComputePipelines) X(DestroyPipeline) \
  X(CreateDescriptorPool) X(DestroyDescriptorPool) X(AllocateDescriptorSets) X(UpdateDescriptorSets) \
  X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer) \
  X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults) X(CmdResetQueryPool) X(CmdWriteTimestamp) \
  X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdDispatchBase) \
  X(CmdPipelineBarrier) X(CmdCopyBuffer) X(FlushMappedMemoryRanges) X(InvalidateMappedMemoryRanges)
// clang-format on

namespace plumb::gpu::vulkan {

/// Throws unless `result` is a success. `action` reads on from "cannot".
void check(VkResult result, const char* action);

constexpr VkMemoryPropertyFlags coherent_memory =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached_memory =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// A physical device with Vulkan 1.1 and a queue that computes.
struct Adapter {
  VkPhysicalDevice handle = nullptr;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::vector<VkQueueFamilyProperties> families;
  uint32_t family = 0;
  uint32_t subgroup_size = 0;
  bool reads_texels = false;
  bool preserves_special_values = false;
  std::vector<const char*> extensions;  ///< Those to enable.
  DeviceFacts facts;
};

/// The loaded driver. Its members are the Vulkan functions without their prefix.
class Instance {
 public:
  Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  /// Never empty.
  std::vector<Adapter> adapters() const;
  /// Null if the driver lacks it.
  PFN_vkVoidFunction address_of(const char* name) const { return address_of_(handle_, name); }

#define PLUMB_DECLARE(name) PFN_vk##name name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PLUMB_VULKAN_FUNCTIONS(PLUMB_DECLARE)
#undef PLUMB_DECLARE

 private:
  PFN_vkGetInstanceProcAddr address_of_ = nullptr;
  VkInstance handle_ = nullptr;
};

}  // namespace plumb::gpu::vulkan
