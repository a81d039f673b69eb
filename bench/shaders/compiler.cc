// Puts recorded pipelines through the compiler of the first Vulkan device, and runs nothing.
// usage: shader_compiler GPU_FILE [PIPELINE...]
// It describes the device in GPU_FILE, and writes the driver's statistics and assembly to PIPELINE.txt.

#include <dlfcn.h>

#include <iostream>
#include <vector>

#include "files.h"

namespace shaders {
namespace {

void check(VkResult result, const std::string& action) {
  if (result < VK_SUCCESS) throw std::runtime_error("cannot " + action + ": error " + std::to_string(result));
}

class Compiler {
#define VK(name) reinterpret_cast<PFN_vk##name>(address_of_(instance_, "vk" #name))

 public:
  Compiler() {
    void* loader = dlopen("libvulkan.so.1", RTLD_NOW);
    if (loader == nullptr) throw std::runtime_error("cannot load libvulkan.so.1");
    address_of_ = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"));
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    check(VK(CreateInstance)(&info, nullptr, &instance_), "start Vulkan");
    uint32_t count = 1;
    check(VK(EnumeratePhysicalDevices)(instance_, &count, &adapter_), "list the devices");
    if (count == 0) throw std::runtime_error("the driver has no device");

    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR reports{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, nullptr, VK_TRUE};
    const char* const extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    const VkDeviceCreateInfo device{
        VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &reports, 0, 1, &queue, 0, nullptr, 1, &extension};
    check(VK(CreateDevice)(adapter_, &device, nullptr, &device_), "open the device");
  }

  GpuFile describe() const {
    GpuFile gpu;
    gpu.driver.pNext = &gpu.subgroups;
    gpu.subgroups.pNext = &gpu.sizes;
    gpu.sizes.pNext = &gpu.dots;
    gpu.dots.pNext = &gpu.controls;
    VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &gpu.driver};
    VK(GetPhysicalDeviceProperties2)(adapter_, &properties);
    gpu.basics = properties.properties;
    VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &gpu.narrow};
    VK(GetPhysicalDeviceFeatures2)(adapter_, &features);
    VK(EnumerateDeviceExtensionProperties)(adapter_, nullptr, &gpu.extension_count, gpu.extensions.data());
    for (const VkExtensionProperties& extension : gpu.extensions) {
      if (std::string_view(extension.extensionName) != vulkan::matrix_extension) continue;
      gpu.product_count = gpu.products.size();
      reinterpret_cast<vulkan::ListMatrixProducts>(address_of_(instance_, vulkan::list_matrix_products))(
          adapter_, &gpu.product_count, gpu.products.data());
    }
    return gpu;
  }

  void compile(const std::string& path) const {
    std::ifstream file(path, std::ios::binary);
    PipelineFile recorded;
    read_items(file, &recorded);
    std::vector<uint32_t> code(recorded.code_words);
    read_items(file, code.data(), code.size());
    const VkShaderModuleCreateInfo source{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size() * 4,
                                          code.data()};
    VkShaderModule shader{};
    check(VK(CreateShaderModule)(device_, &source, nullptr, &shader), "load " + path);

    std::vector<VkSpecializationMapEntry> entries;
    for (uint32_t i = 0; i < recorded.constant_count; ++i) entries.push_back({recorded.constant_ids.at(i), 4 * i, 4});
    const VkSpecializationInfo constants{recorded.constant_count, entries.data(), entries.size() * 4,
                                         recorded.constants.data()};
    const VkComputePipelineCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags =
            VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, recorded.stage_flags,
                  VK_SHADER_STAGE_COMPUTE_BIT, shader, "main", &constants},
        .layout = layout_for(recorded)};
    VkPipeline pipeline{};
    check(VK(CreateComputePipelines)(device_, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline), "compile " + path);

    const VkPipelineExecutableInfoKHR executable{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, pipeline};
    std::ofstream(path + ".txt") << statistics_of(executable) << '\n' << assembly_of(executable);
  }

 private:
  VkPipelineLayout layout_for(const PipelineFile& recorded) const {
    std::vector<VkDescriptorSetLayoutBinding> bindings;
    for (uint32_t i = 0; i < recorded.binding_count; ++i)
      bindings.push_back({i, recorded.bindings.at(i), 1, VK_SHADER_STAGE_COMPUTE_BIT});
    const VkDescriptorSetLayoutCreateInfo set_info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0,
                                                   recorded.binding_count, bindings.data()};
    VkDescriptorSetLayout set{};
    check(VK(CreateDescriptorSetLayout)(device_, &set_info, nullptr, &set), "make a layout");
    const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, 128};
    const VkPipelineLayoutCreateInfo info{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set, 1, &range};
    VkPipelineLayout layout{};
    check(VK(CreatePipelineLayout)(device_, &info, nullptr, &layout), "make a layout");
    return layout;
  }

  std::string statistics_of(const VkPipelineExecutableInfoKHR& executable) const {
    uint32_t count = 64;
    std::vector<VkPipelineExecutableStatisticKHR> all(count, {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
    check(VK(GetPipelineExecutableStatisticsKHR)(device_, &executable, &count, all.data()), "read the statistics");
    all.resize(count);
    std::string text;
    for (const VkPipelineExecutableStatisticKHR& one : all) {
      const bool is_real = one.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR;
      text += one.name + (": " + (is_real ? std::to_string(one.value.f64) : std::to_string(one.value.b32))) + "\n";
    }
    return text;
  }

  /// Of the forms that a shader passes through, drivers list the lowest last.
  std::string assembly_of(const VkPipelineExecutableInfoKHR& executable) const {
    uint32_t count = 8;
    std::vector<VkPipelineExecutableInternalRepresentationKHR> forms(
        count, {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR});
    const auto read_forms = VK(GetPipelineExecutableInternalRepresentationsKHR);
    check(read_forms(device_, &executable, &count, forms.data()), "read the assembly");
    if (count == 0) return {};
    std::vector<char> text(forms[count - 1].dataSize + 1);
    forms[count - 1].pData = text.data();
    check(read_forms(device_, &executable, &count, forms.data()), "read the assembly");
    return text.data();
  }

  PFN_vkGetInstanceProcAddr address_of_ = nullptr;
  VkInstance instance_ = nullptr;
  VkPhysicalDevice adapter_ = nullptr;
  VkDevice device_ = nullptr;
};

}  // namespace
}  // namespace shaders

int main(int count, char** arguments) {
  try {
    if (count < 2) throw std::runtime_error("usage: shader_compiler GPU_FILE [PIPELINE...]");
    const shaders::Compiler compiler;
    const shaders::GpuFile gpu = compiler.describe();
    std::ofstream(arguments[1], std::ios::binary) << shaders::bytes_of(&gpu);
    std::cout << gpu.basics.deviceName << ", " << gpu.driver.driverInfo << '\n';
    for (int i = 2; i < count; ++i) compiler.compile(arguments[i]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
