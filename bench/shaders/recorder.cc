// A Vulkan library that poses as the GPU in $RECORDER_GPU, and writes each pipeline that a program binds to
// $RECORDER_FOLDER. It compiles and dispatches nothing. All else goes to the system's driver.

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "files.h"

namespace shaders {
namespace {

VkInstance instance = nullptr;
std::map<VkDescriptorSetLayout, PipelineFile> set_layouts;
std::map<VkPipelineLayout, PipelineFile> layouts;

std::string variable(const char* name) { return std::getenv(name); }  // NOLINT(concurrency-mt-unsafe)

PFN_vkVoidFunction real_function(const char* name) {
  static const auto address_of =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"));
  const PFN_vkVoidFunction global = address_of(nullptr, name);
  return global != nullptr || instance == nullptr ? global : address_of(instance, name);
}
#define REAL(name) reinterpret_cast<PFN_vk##name>(real_function("vk" #name))

const GpuFile& gpu() {
  static const GpuFile posed = [] {
    GpuFile read;
    std::ifstream file(variable("RECORDER_GPU"), std::ios::binary);
    read_items(file, &read);
    // Mesa has only Vulkan 1.0 for a Mali-G52, but its compiler takes the same shaders.
    read.basics.apiVersion = std::max(read.basics.apiVersion, VK_API_VERSION_1_1);
    return read;
  }();
  return posed;
}

template <class Group>
void replace_in(void* chain, const Group& posed) {
  for (auto* link = static_cast<VkBaseOutStructure*>(chain); link != nullptr; link = link->pNext) {
    if (link->sType != posed.sType) continue;
    VkBaseOutStructure* next = link->pNext;
    std::memcpy(link, &posed, sizeof posed);
    link->pNext = next;
  }
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks*, VkInstance* made) {
  const VkResult result = REAL(CreateInstance)(info, nullptr, made);
  instance = *made;
  return result;
}

void destroy_instance(VkInstance made, const VkAllocationCallbacks*) {
  instance = made;
  REAL(DestroyInstance)(made, nullptr);
  instance = nullptr;
}

void get_properties(VkPhysicalDevice, VkPhysicalDeviceProperties* properties) { *properties = gpu().basics; }

void get_all_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  REAL(GetPhysicalDeviceProperties2)(device, all);
  all->properties = gpu().basics;
  replace_in(all, gpu().driver);
  replace_in(all, gpu().subgroups);
  replace_in(all, gpu().sizes);
  replace_in(all, gpu().dots);
  replace_in(all, gpu().controls);
}

void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* all) {
  REAL(GetPhysicalDeviceFeatures2)(device, all);
  replace_in(all, gpu().narrow);
}

/// Those that both the GPU and the system's driver have.
VkResult list_extensions(VkPhysicalDevice device, const char*, uint32_t* count, VkExtensionProperties* listed) {
  GpuFile own;
  REAL(EnumerateDeviceExtensionProperties)(device, nullptr, &own.extension_count, own.extensions.data());
  *count = 0;
  for (uint32_t i = 0; i < own.extension_count; ++i) {
    const std::string_view name = own.extensions[i].extensionName;
    if (std::ranges::none_of(gpu().extensions, [&](const auto& posed) { return posed.extensionName == name; }))
      continue;
    if (listed != nullptr) listed[*count] = own.extensions[i];
    ++*count;
  }
  return VK_SUCCESS;
}

VkResult list_products(VkPhysicalDevice, uint32_t* count, vulkan::MatrixProduct* listed) {
  *count = gpu().product_count;
  if (listed != nullptr) std::copy_n(gpu().products.begin(), *count, listed);
  return VK_SUCCESS;
}

VkResult create_set_layout(VkDevice device, const VkDescriptorSetLayoutCreateInfo* info, const VkAllocationCallbacks*,
                           VkDescriptorSetLayout* made) {
  const VkResult result = REAL(CreateDescriptorSetLayout)(device, info, nullptr, made);
  PipelineFile& file = set_layouts[*made] = {info->bindingCount};
  for (uint32_t i = 0; i < info->bindingCount; ++i)
    file.bindings.at(info->pBindings[i].binding) = info->pBindings[i].descriptorType;
  return result;
}

VkResult create_layout(VkDevice device, const VkPipelineLayoutCreateInfo* info, const VkAllocationCallbacks*,
                       VkPipelineLayout* made) {
  const VkResult result = REAL(CreatePipelineLayout)(device, info, nullptr, made);
  layouts[*made] = info->setLayoutCount > 0 ? set_layouts.at(info->pSetLayouts[0]) : PipelineFile{};
  return result;
}

// The handle of a module or a pipeline is the address of its bytes.

VkResult create_module(VkDevice, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks*,
                       VkShaderModule* made) {
  *made = reinterpret_cast<VkShaderModule>(new std::string(bytes_of(info->pCode, info->codeSize / 4)));
  return VK_SUCCESS;
}

VkResult create_pipelines(VkDevice, VkPipelineCache, uint32_t count, const VkComputePipelineCreateInfo* infos,
                          const VkAllocationCallbacks*, VkPipeline* made) {
  for (uint32_t i = 0; i < count; ++i) {
    const std::string& code = *reinterpret_cast<const std::string*>(infos[i].stage.module);
    PipelineFile file = layouts.at(infos[i].layout);
    file.stage_flags = infos[i].stage.flags;
    file.code_words = code.size() / 4;
    const VkSpecializationInfo* given = infos[i].stage.pSpecializationInfo;
    for (uint32_t& n = file.constant_count; given != nullptr && n < given->mapEntryCount; ++n) {
      file.constant_ids.at(n) = given->pMapEntries[n].constantID;
      std::memcpy(&file.constants.at(n), static_cast<const char*>(given->pData) + given->pMapEntries[n].offset, 4);
    }
    made[i] = reinterpret_cast<VkPipeline>(new std::string(bytes_of(&file) + code));
  }
  return VK_SUCCESS;
}

void destroy_bytes(VkDevice, std::string* bytes, const VkAllocationCallbacks*) { delete bytes; }

void bind_pipeline(VkCommandBuffer, VkPipelineBindPoint, const std::string* bytes) {
  const std::string name = std::to_string(std::hash<std::string>()(*bytes));
  std::ofstream(variable("RECORDER_FOLDER") + "/" + name + ".pipeline", std::ios::binary) << *bytes;
}

void do_nothing() {}

PFN_vkVoidFunction find_function(void* /*owner*/, const char* name) {
  const auto erased = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  static const std::map<std::string_view, PFN_vkVoidFunction> own = {
      {"vkGetInstanceProcAddr", erased(find_function)},
      {"vkGetDeviceProcAddr", erased(find_function)},
      {"vkCreateInstance", erased(create_instance)},
      {"vkDestroyInstance", erased(destroy_instance)},
      {"vkGetPhysicalDeviceProperties", erased(get_properties)},
      {"vkGetPhysicalDeviceProperties2", erased(get_all_properties)},
      {"vkGetPhysicalDeviceProperties2KHR", erased(get_all_properties)},
      {"vkGetPhysicalDeviceFeatures2", erased(get_features)},
      {"vkGetPhysicalDeviceFeatures2KHR", erased(get_features)},
      {"vkEnumerateDeviceExtensionProperties", erased(list_extensions)},
      {vulkan::list_matrix_products, erased(list_products)},
      {"vkCreateDescriptorSetLayout", erased(create_set_layout)},
      {"vkCreatePipelineLayout", erased(create_layout)},
      {"vkCreateShaderModule", erased(create_module)},
      {"vkCreateComputePipelines", erased(create_pipelines)},
      {"vkDestroyShaderModule", erased(destroy_bytes)},
      {"vkDestroyPipeline", erased(destroy_bytes)},
      {"vkCmdBindPipeline", erased(bind_pipeline)},
      {"vkCmdDispatch", do_nothing},
      {"vkCmdDispatchBase", do_nothing},
  };
  const auto found = own.find(name);
  return found != own.end() ? found->second : real_function(name);
}

}  // namespace
}  // namespace shaders

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance owner, const char* name) {
  return shaders::find_function(owner, name);
}
