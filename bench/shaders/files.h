#pragma once

// What the recorder and the compiler hand to each other. The layouts are the same on x86-64 and on aarch64.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>
#include <fstream>
#include <stdexcept>
#include <string>

#include "runtime/backends/gpu/vulkan/matrices.h"

namespace shaders {

namespace vulkan = plumb::gpu::vulkan;

/// What a program looks at when it chooses its shaders.
struct GpuFile {
  VkPhysicalDeviceProperties basics{};
  VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceSubgroupProperties subgroups{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceFloatControlsProperties controls{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceShaderFloat16Int8Features narrow{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  uint32_t extension_count = 512;
  std::array<VkExtensionProperties, 512> extensions{};
  uint32_t product_count = 0;
  std::array<vulkan::MatrixProduct, 128> products{};
};

/// A compute pipeline. Its SPIR-V follows.
struct PipelineFile {
  uint32_t binding_count = 0;
  VkPipelineShaderStageCreateFlags stage_flags = 0;
  uint32_t constant_count = 0;
  uint32_t code_words = 0;
  std::array<VkDescriptorType, 32> bindings{};
  std::array<uint32_t, 128> constant_ids{};
  std::array<uint32_t, 128> constants{};
};

template <class T>
void read_items(std::istream& file, T* items, size_t count = 1) {
  if (!file.read(reinterpret_cast<char*>(items), static_cast<std::streamsize>(count * sizeof(T))))
    throw std::runtime_error("a file is missing or too short");
}

template <class T>
std::string bytes_of(const T* items, size_t count = 1) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

}  // namespace shaders
