#include "runtime/backends/gpu/vulkan/instance.h"

#include <algorithm>

#include "runtime/backends/gpu/library.h"
#include "runtime/backends/gpu/vulkan/matrices.h"
#include "runtime/core/check.h"
#include "runtime/platform/library.h"

namespace plumb::gpu {
namespace vulkan {
namespace {

/// Runs one of Vulkan's two-call enumerations.
template <class Item, class Function, class... Leading>
std::vector<Item> enumerate(Function function, Leading... leading) {
  uint32_t count = 0;
  function(leading..., &count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) function(leading..., &count, items.data());
  items.resize(count);
  return items;
}

bool lists(const std::vector<VkExtensionProperties>& all, std::string_view name) {
  return std::ranges::any_of(all, [&](const VkExtensionProperties& one) { return one.extensionName == name; });
}

bool has_extension(const Instance& vk, const Adapter& adapter, std::string_view name) {
  return lists(enumerate<VkExtensionProperties>(vk.EnumerateDeviceExtensionProperties, adapter.handle, nullptr), name);
}

/// One of the structures that extend a device's properties.
template <class Properties>
Properties properties_of(const Instance& vk, const Adapter& adapter, VkStructureType type) {
  Properties properties{type};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties};
  vk.GetPhysicalDeviceProperties2(adapter.handle, &all);
  return properties;
}

template <class Group>
Group features_of(const Instance& vk, const Adapter& adapter, VkStructureType type) {
  Group group{type};
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &group};
  vk.GetPhysicalDeviceFeatures2(adapter.handle, &all);
  return group;
}

void choose_extensions(const Instance& vk, Adapter& adapter) {
  const auto enable = [&](const char* name) {
    const bool is_there = has_extension(vk, adapter, name);
    if (is_there) adapter.extensions.push_back(name);
    return is_there;
  };
  // A device that has this, such as MoltenVK's, may not be opened without it.
  enable("VK_KHR_portability_subset");
  VkPhysicalDeviceFloatControlsProperties controls{};
  if (enable(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME))
    controls =
        properties_of<decltype(controls)>(vk, adapter, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  adapter.preserves_special_values = controls.shaderSignedZeroInfNanPreserveFloat32 != 0;
  Features& features = adapter.facts.features;
  // A sum of halves that overflows must show as infinite.
  features.halves = adapter.preserves_special_values && controls.shaderSignedZeroInfNanPreserveFloat16 != 0 &&
                    enable(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME) &&
                    features_of<VkPhysicalDeviceShaderFloat16Int8Features>(
                        vk, adapter, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES)
                            .shaderFloat16 != 0;
  features.dot_products = enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
                          features_of<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
                              vk, adapter, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES)
                                  .shaderIntegerDotProduct != 0;
}

/// The kernel needs square matrices, and a whole number of them in each subgroup's band of a group's rows.
int matrix_side(const Instance& vk, const Adapter& adapter) {
  const auto list = reinterpret_cast<ListMatrixProducts>(vk.address_of(list_matrix_products));
  if (list == nullptr || adapter.subgroup_size > GROUP_SIZE) return 0;
  constexpr std::array wanted = {VK_COMPONENT_TYPE_FLOAT16_NV, VK_COMPONENT_TYPE_FLOAT16_NV,
                                 VK_COMPONENT_TYPE_FLOAT32_NV, VK_COMPONENT_TYPE_FLOAT32_NV};
  const std::vector<MatrixProduct> products = enumerate<MatrixProduct>(list, adapter.handle);
  for (const uint32_t side : {16, 8}) {
    const auto suits = [&](const MatrixProduct& one) {
      return one.sizes == std::array{side, side, side} && one.elements == wanted && one.scope == VK_SCOPE_SUBGROUP_NV &&
             one.saturates == VK_FALSE;
    };
    if (side <= adapter.subgroup_size && std::ranges::any_of(products, suits)) return static_cast<int>(side);
  }
  return 0;
}

void choose_matrices(const Instance& vk, Adapter& adapter) {
  constexpr std::array needed = {matrix_extension, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
                                 VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
  Features& features = adapter.facts.features;
  const bool has_all =
      features.halves &&
      std::ranges::all_of(needed, [&](const char* name) { return has_extension(vk, adapter, name); }) &&
      features_of<MatrixFeatures>(vk, adapter, matrix_features_type).cooperativeMatrix != 0 &&
      // With the memory model, the other kernels' atomics need this too.
      features_of<VkPhysicalDeviceVulkanMemoryModelFeatures>(
          vk, adapter, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES)
              .vulkanMemoryModelDeviceScope != 0 &&
      features_of<VkPhysicalDeviceSubgroupSizeControlFeatures>(
          vk, adapter, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES)
              .computeFullSubgroups != 0;
  features.matrix_side = has_all ? matrix_side(vk, adapter) : 0;
  if (features.matrix_side == 0) return;
  features.subgroup_size = static_cast<int>(adapter.subgroup_size);
  adapter.extensions.insert(adapter.extensions.end(), needed.begin(), needed.end());
}

/// Whether the host caches some memory, but not the first type that a mapped block of the device would take.
bool caches_only_staging(const VkPhysicalDeviceMemoryProperties& memory) {
  const std::span types(memory.memoryTypes, memory.memoryTypeCount);
  const auto first_with = [&](VkMemoryPropertyFlags wanted) {
    return std::ranges::find_if(types,
                                [&](const VkMemoryType& type) { return (type.propertyFlags & wanted) == wanted; });
  };
  const auto own = first_with(coherent_memory | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  return first_with(cached_memory) != types.end() &&
         (own == types.end() || (own->propertyFlags & cached_memory) != cached_memory);
}

DeviceKind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return DeviceKind::Software;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? DeviceKind::Discrete : DeviceKind::Integrated;
}

/// A discrete GPU has a L1 cache for plain reads, and many others have one only for texels. Those read texels
/// if a view of single words can span a block of a useful size.
void choose_reads(Adapter& adapter) {
  constexpr size_t useful_block = size_t{128} << 20;
  const size_t reach = size_t{adapter.properties.limits.maxTexelBufferElements} * sizeof(uint32_t);
  adapter.reads_texels = adapter.facts.kind != DeviceKind::Discrete && reach >= useful_block;
  if (adapter.reads_texels) adapter.facts.largest_block = std::min(adapter.facts.largest_block, reach);
}

void read_facts(const Instance& vk, Adapter& adapter) {
  VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties limits{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceSubgroupProperties subgroups{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, &limits};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
  if (has_extension(vk, adapter, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) limits.pNext = &driver;
  vk.GetPhysicalDeviceProperties2(adapter.handle, &all);
  vk.GetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
  const VkPhysicalDeviceProperties& basics = adapter.properties;
  const std::string version = format("{:#x}", basics.driverVersion);
  adapter.subgroup_size = subgroups.subgroupSize;
  adapter.facts = {
      basics.deviceName,
      limits.pNext != nullptr ? format("{} {} ({})", +driver.driverName, +driver.driverInfo, version) : version,
      std::min<size_t>(basics.limits.maxStorageBufferRange, limits.maxMemoryAllocationSize),
      basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU || basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
      kind_of(basics.deviceType),
      caches_only_staging(adapter.memory)};
  adapter.facts.features.subgroups = (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                                     (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0;
  choose_extensions(vk, adapter);
  choose_matrices(vk, adapter);
  choose_reads(adapter);
}

DeviceInfo describe(const Instance& vk, const Adapter& adapter) {
  VkPhysicalDeviceShaderFloat16Int8Features narrow{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &narrow};
  if (has_extension(vk, adapter, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME))
    vk.GetPhysicalDeviceFeatures2(adapter.handle, &features);
  std::string queues;
  for (const VkQueueFamilyProperties& family : adapter.families) {
    queues += format("{}{} {}", queues.empty() ? "" : ", ", family.queueCount,
                     (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0 ? "compute" : "other");
  }
  std::string heaps;
  for (const VkMemoryHeap& heap : std::span(adapter.memory.memoryHeaps, adapter.memory.memoryHeapCount)) {
    heaps += format("{}{} MiB {}", heaps.empty() ? "" : ", ", heap.size >> 20,
                    (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 ? "device" : "host");
  }
  const uint32_t api = adapter.properties.apiVersion;
  return describe_device(adapter.facts,
                         {{"api", format("Vulkan {}.{}", VK_API_VERSION_MAJOR(api), VK_API_VERSION_MINOR(api))},
                          {"queues", queues},
                          {"heaps", heaps},
                          {"fp16", yes_or_no(narrow.shaderFloat16 != 0)},
                          {"int8", yes_or_no(narrow.shaderInt8 != 0)},
                          {"subgroup_size", std::to_string(adapter.subgroup_size)},
                          {"texel_reads", yes_or_no(adapter.reads_texels)},
                          {"keeps_inf_and_nan", yes_or_no(adapter.preserves_special_values)}});
}

}  // namespace

void check(VkResult result, const char* action) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
    fail(ErrorCode::LimitExceeded, "Vulkan cannot {}: out of memory; try fp16 or the cpu backend", action);
  }
  if (result == VK_ERROR_DEVICE_LOST)
    fail(ErrorCode::Device, "Vulkan cannot {}: the device is lost; make a new session", action);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) fail(ErrorCode::Device, "no driver for Vulkan 1.1 is installed");
  fail(ErrorCode::Device, "Vulkan cannot {}: error {}", action, static_cast<int>(result));
}

Instance::Instance() {
  constexpr const char* entry = "vkGetInstanceProcAddr";
  void* library = load_driver("PLUMB_VULKAN_LIBRARY", vulkan_libraries(), entry);
  address_of_ = reinterpret_cast<PFN_vkGetInstanceProcAddr>(find_symbol(library, entry));
  const auto find = [&](const char* name) {
    const PFN_vkVoidFunction address = address_of(name);
    if (address == nullptr) fail(ErrorCode::Device, "the driver is older than Vulkan 1.1: it lacks {}", name);
    return address;
  };
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Plumb", .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  // The loader hides drivers that are layered over another API, such as MoltenVK, unless they are asked for.
  const char* const portability = "VK_KHR_portability_enumeration";
  const auto list_extensions =
      reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(find("vkEnumerateInstanceExtensionProperties"));
  if (lists(enumerate<VkExtensionProperties>(list_extensions, nullptr), portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  check(reinterpret_cast<PFN_vkCreateInstance>(find("vkCreateInstance"))(&info, nullptr, &handle_), "start");
  try {
#define PLUMB_LOAD(name) name = reinterpret_cast<PFN_vk##name>(find("vk" #name));  // NOLINT(bugprone-macro-parentheses)
    PLUMB_VULKAN_FUNCTIONS(PLUMB_LOAD)
#undef PLUMB_LOAD
  } catch (const Error&) {
    if (DestroyInstance != nullptr) DestroyInstance(handle_, nullptr);
    throw;
  }
}

Instance::~Instance() { DestroyInstance(handle_, nullptr); }

std::vector<Adapter> Instance::adapters() const {
  std::vector<Adapter> usable;
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(EnumeratePhysicalDevices, handle_)) {
    Adapter adapter{handle};
    GetPhysicalDeviceProperties(handle, &adapter.properties);
    adapter.families = enumerate<VkQueueFamilyProperties>(GetPhysicalDeviceQueueFamilyProperties, handle);
    while (adapter.family < adapter.families.size() &&
           (adapter.families[adapter.family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)
      ++adapter.family;
    if (adapter.properties.apiVersion < VK_API_VERSION_1_1 || adapter.family == adapter.families.size()) continue;
    read_facts(*this, adapter);
    const auto is_worse = [&](const Adapter& other) { return other.facts.kind > adapter.facts.kind; };
    usable.insert(std::find_if(usable.begin(), usable.end(), is_worse), adapter);
  }
  if (usable.empty()) fail(ErrorCode::Device, "no device has Vulkan 1.1 and a compute queue");
  return usable;
}

}  // namespace vulkan

std::vector<DeviceInfo> vulkan_devices() {
  const vulkan::Instance vk;
  std::vector<DeviceInfo> infos;
  for (const vulkan::Adapter& adapter : vk.adapters()) infos.push_back(vulkan::describe(vk, adapter));
  return infos;
}

}  // namespace plumb::gpu
