#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>

// VK_KHR_cooperative_matrix, which is newer than Debian 12's headers.
namespace plumb::gpu::vulkan {

constexpr const char* matrix_extension = "VK_KHR_cooperative_matrix";
constexpr auto matrix_features_type = static_cast<VkStructureType>(1000506000);
using MatrixFeatures = VkPhysicalDeviceCooperativeMatrixFeaturesNV;

/// VkCooperativeMatrixPropertiesKHR: one product that a device offers.
struct MatrixProduct {
  VkStructureType type = static_cast<VkStructureType>(1000506001);
  void* next = nullptr;
  std::array<uint32_t, 3> sizes{};
  std::array<VkComponentTypeNV, 4> elements{};  ///< Of the two factors, the addend and the result.
  VkBool32 saturates = VK_FALSE;
  VkScopeNV scope{};
};
using ListMatrixProducts = VkResult (*)(VkPhysicalDevice, uint32_t*, MatrixProduct*);
constexpr const char* list_matrix_products = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";

}  // namespace plumb::gpu::vulkan
