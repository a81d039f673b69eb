#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "runtime/backends/gpu/pipeline_cache.h"
#include "runtime/backends/gpu/submits.h"
#include "runtime/backends/gpu/vulkan/instance.h"
#include "runtime/backends/gpu/vulkan/matrices.h"
#include "runtime/backends/gpu/vulkan/spirv.h"
#include "runtime/core/check.h"

namespace plumb::gpu {
namespace vulkan {
namespace {

/// A, B and C are also bound as texels of one, two and four words and of four halves, after the storage buffers.
constexpr std::array texel_formats = {VK_FORMAT_R32_UINT, VK_FORMAT_R32G32_UINT, VK_FORMAT_R32G32B32A32_UINT,
                                      VK_FORMAT_R16G16B16A16_SFLOAT};
constexpr std::array<size_t, texel_formats.size()> texel_bytes = {4, 8, 16, 8};
constexpr uint32_t texel_bindings = (operand_count - 1) * texel_formats.size();
constexpr uint32_t binding_count = operand_count + texel_bindings;

VkDescriptorType type_of_binding(uint32_t binding) {
  return binding < operand_count ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
}

bool has_matrices(const KernelCode& code) { return code.name.ends_with("_with_matrices"); }

/// Creates objects of one device, and destroys them in reverse order.
class Owner {
 public:
  explicit Owner(VkDevice device) : device_(device) {}
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() {
    for (auto undo = undos_.rbegin(); undo != undos_.rend(); ++undo) (*undo)();
  }

  template <class Handle, class Info, class Destroy>
  Handle make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*), Destroy destroy,
              const Info& info, const char* action) {
    Handle handle{};
    check(create(device_, &info, nullptr, &handle), action);
    return adopt(handle, destroy);
  }

  template <class Handle, class Destroy>
  Handle adopt(Handle handle, Destroy destroy) {
    undos_.emplace_back([device = device_, destroy, handle] { destroy(device, handle, nullptr); });
    return handle;
  }

 private:
  VkDevice device_;
  std::vector<std::function<void()>> undos_;
};

/// A logical device, with the one layout that all kernels have.
struct VulkanHandles {
  explicit VulkanHandles(int index);

  Instance vk;
  Adapter adapter;
  VkDevice device;
  Owner owner;
  VkQueue queue = nullptr;
  VkDescriptorSetLayout set_layout{};
  VkPipelineLayout layout{};
  std::map<Variant, VkPipeline> pipelines;
  mutable VkResult failed_flush = VK_SUCCESS;  ///< Unmapping may not throw, so the next submit does.
};

VkDevice create_device(const Instance& vk, const Adapter& adapter) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, adapter.family, 1, &priority};
  VkPhysicalDeviceShaderFloat16Int8Features halves{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
                                                   nullptr, VK_TRUE};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES, nullptr, VK_TRUE};
  void* features = nullptr;
  if (adapter.facts.features.halves) halves.pNext = std::exchange(features, &halves);
  if (adapter.facts.features.dot_products) dots.pNext = std::exchange(features, &dots);
  VkPhysicalDeviceVulkanMemoryModelFeatures model{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
                                                  features, VK_TRUE, VK_TRUE};
  VkPhysicalDeviceSubgroupSizeControlFeatures full{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
                                                   &model, VK_FALSE, VK_TRUE};
  MatrixFeatures matrices{matrix_features_type, &full, VK_TRUE};
  if (adapter.facts.features.matrix_side > 0) features = &matrices;
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = features,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(adapter.extensions.size()),
                                .ppEnabledExtensionNames = adapter.extensions.data()};
  VkDevice device = nullptr;
  check(vk.CreateDevice(adapter.handle, &info, nullptr, &device), "open the device");
  return device;
}

VulkanHandles::VulkanHandles(int index)
    : adapter(vk.adapters().at(index)), device(create_device(vk, adapter)), owner(device) {
  owner.adopt(device,
              [destroy = vk.DestroyDevice](VkDevice self, VkDevice, std::nullptr_t) { destroy(self, nullptr); });
  vk.GetDeviceQueue(device, adapter.family, 0, &queue);
  std::array<VkDescriptorSetLayoutBinding, binding_count> bindings{};
  for (uint32_t i = 0; i < binding_count; ++i) bindings[i] = {i, type_of_binding(i), 1, VK_SHADER_STAGE_COMPUTE_BIT};
  set_layout =
      owner.make(vk.CreateDescriptorSetLayout, vk.DestroyDescriptorSetLayout,
                 {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, binding_count, bindings.data()},
                 "make a layout");
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof Dispatch::parameters};
  layout = owner.make(vk.CreatePipelineLayout, vk.DestroyPipelineLayout,
                      {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &range},
                      "make a layout");
}

class VulkanBlock final : public Block {
 public:
  VulkanBlock(const VulkanHandles& context, size_t bytes, Memory kind) : context_(context), owner_(context.device) {
    const Instance& vk = context.vk;
    constexpr VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    buffer_ = owner_.make(vk.CreateBuffer, vk.DestroyBuffer,
                          {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, bytes, usage}, "make a buffer");
    VkMemoryRequirements needs{};
    vk.GetBufferMemoryRequirements(context.device, buffer_, &needs);
    const bool is_mapped = kind == Memory::Staging || context.adapter.facts.unified_memory;
    allocate(needs, kind, is_mapped);
    check(vk.BindBufferMemory(context.device, buffer_, memory_, 0), "bind a block");
    if (is_mapped) check(vk.MapMemory(context.device, memory_, 0, VK_WHOLE_SIZE, 0, &address_), "map a block");
    if (kind == Memory::Device) make_views(context, bytes);
  }

  std::byte* map(size_t offset, size_t bytes, Access access) override {
    if (!is_coherent_) {
      const VkMappedMemoryRange range = whole_atoms(offset, bytes);
      if (access == Access::Write) written_ = range;
      if (access == Access::Read)
        check(context_.vk.InvalidateMappedMemoryRanges(context_.device, 1, &range), "read a block");
    }
    return static_cast<std::byte*>(address_) + offset;
  }

  void unmap() override {
    if (!written_) return;
    const VkResult result = context_.vk.FlushMappedMemoryRanges(context_.device, 1, &*written_);
    if (result != VK_SUCCESS) context_.failed_flush = result;
    written_.reset();
  }

  static VkBuffer buffer_of(const Block* block) { return static_cast<const VulkanBlock*>(block)->buffer_; }
  static const VkBufferView& view_of(const Block* block, size_t format) {
    return static_cast<const VulkanBlock*>(block)->views_[format];
  }

 private:
  /// Kernels that read no texels still name the views, which then may span only the start of the block.
  void make_views(const VulkanHandles& context, size_t bytes) {
    for (size_t i = 0; i < views_.size(); ++i) {
      const size_t texel = texel_bytes[i];
      const size_t count = std::min<size_t>(bytes / texel, context.adapter.properties.limits.maxTexelBufferElements);
      views_[i] = owner_.make(
          context.vk.CreateBufferView, context.vk.DestroyBufferView,
          {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO, nullptr, 0, buffer_, texel_formats[i], 0, count * texel},
          "view a block");
    }
  }

  VkMappedMemoryRange whole_atoms(size_t offset, size_t bytes) const {
    const VkDeviceSize atom = context_.adapter.properties.limits.nonCoherentAtomSize;
    const VkDeviceSize begin = offset / atom * atom;
    const VkDeviceSize end = std::min(allocated_, (offset + bytes + atom - 1) / atom * atom);
    return {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, memory_, begin, end - begin};
  }

  /// The best first. Vulkan promises a coherent mappable type for every buffer.
  static std::vector<VkMemoryPropertyFlags> wanted_properties(Memory kind, bool is_mapped) {
    if (kind == Memory::Staging) return {cached_memory | coherent_memory, cached_memory, coherent_memory};
    const VkMemoryPropertyFlags needed = is_mapped ? coherent_memory : 0;
    return {needed | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, needed};
  }

  /// Vulkan lists the faster of like types first. An integrated GPU's own heap may be a small part of the memory that
  /// it shares, so a mapped block tries each heap in turn.
  void allocate(const VkMemoryRequirements& needs, Memory kind, bool is_mapped) {
    const VulkanHandles& context = context_;
    uint32_t full_heaps = 0;
    for (const VkMemoryPropertyFlags wanted : wanted_properties(kind, is_mapped)) {
      for (uint32_t index = 0; index < context.adapter.memory.memoryTypeCount; ++index) {
        const VkMemoryType& type = context.adapter.memory.memoryTypes[index];
        const bool suits = ((needs.memoryTypeBits >> index) & 1U) != 0 && (type.propertyFlags & wanted) == wanted;
        if (!suits || ((full_heaps >> type.heapIndex) & 1U) != 0) continue;
        const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, index};
        VkDeviceMemory memory{};
        const VkResult result = context.vk.AllocateMemory(context.device, &info, nullptr, &memory);
        if (!is_mapped || result != VK_ERROR_OUT_OF_DEVICE_MEMORY) {
          check(result, "allocate a block");
          memory_ = owner_.adopt(memory, context.vk.FreeMemory);
          allocated_ = needs.size;
          is_coherent_ = (type.propertyFlags & coherent_memory) == coherent_memory;
          return;
        }
        full_heaps |= 1U << type.heapIndex;
      }
    }
    if (full_heaps != 0) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "allocate a block");
    fail(ErrorCode::Device, "the Vulkan device has no memory for buffers");
  }

  const VulkanHandles& context_;
  Owner owner_;
  VkDeviceMemory memory_{};
  VkDeviceSize allocated_ = 0;
  bool is_coherent_ = true;
  std::optional<VkMappedMemoryRange> written_;
  VkBuffer buffer_{};
  std::array<VkBufferView, texel_formats.size()> views_{};
  void* address_ = nullptr;
};

class VulkanRecording final : public Recording {
 public:
  VulkanRecording(const VulkanHandles& context, const Commands& commands)
      : context_(context), vk_(context.vk), owner_(context.device) {
    pool_ =
        owner_.make(vk_.CreateCommandPool, vk_.DestroyCommandPool,
                    {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, context_.adapter.family}, "record a plan");
    begin();
    if (commands.timed && !commands.dispatches.empty() && clock_bits() > 0)
      make_queries(commands.dispatches.size() + 1);
    make_sets(commands.dispatches);
    copy(commands.uploads);
    stamp();
    const std::vector<Submit> submits = cut_into_submits(commands.dispatches, commands.work_per_submit);
    for (const Submit& submit : submits) {
      if (&submit != submits.data()) {
        end();
        begin();
      }
      for (const Piece& piece : submit) add(piece, &piece == submit.data());
    }
    barrier();
    copy(commands.downloads);
    barrier(all_work, VK_PIPELINE_STAGE_HOST_BIT);
    end();
  }

  /// A call for each command buffer, since a driver may make one job of all that a call gives it.
  void submit() override {
    check(std::exchange(context_.failed_flush, VK_SUCCESS), "write a block");
    for (const VkCommandBuffer& buffer : buffers_) {
      const VkSubmitInfo info{
          .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffer};
      const VkResult result = vk_.QueueSubmit(context_.queue, 1, &info, VK_NULL_HANDLE);
      // The caller may free what the earlier ones use.
      if (result != VK_SUCCESS) vk_.QueueWaitIdle(context_.queue);
      check(result, "submit a run");
    }
  }

  void wait() override { check(vk_.QueueWaitIdle(context_.queue), "finish a run"); }

  std::vector<DeviceTime> times() override {
    if (query_count_ == 0) return {};
    std::vector<uint64_t> ticks(query_count_);
    check(vk_.GetQueryPoolResults(context_.device, queries_, 0, query_count_, ticks.size() * sizeof(uint64_t),
                                  ticks.data(), sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read its clock");
    const auto microseconds = [&](uint64_t tick) {
      const uint64_t elapsed = (tick - ticks[0]) & (~uint64_t{0} >> (64 - clock_bits()));
      return static_cast<double>(elapsed) * context_.adapter.properties.limits.timestampPeriod / 1000;
    };
    std::vector<DeviceTime> times;
    for (size_t i = 1; i < ticks.size(); ++i) times.push_back({microseconds(ticks[i - 1]), microseconds(ticks[i])});
    return times;
  }

 private:
  static constexpr VkPipelineStageFlags all_work =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

  uint32_t clock_bits() const { return context_.adapter.families[context_.adapter.family].timestampValidBits; }

  void begin() {
    const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                          VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    check(vk_.AllocateCommandBuffers(context_.device, &one, &buffer_), "record a plan");
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vk_.BeginCommandBuffer(buffer_, &info), "record a plan");
    buffers_.push_back(buffer_);
    barrier();
  }

  void end() { check(vk_.EndCommandBuffer(buffer_), "record a plan"); }

  void add(const Piece& piece, bool follows_barrier) {
    const Dispatch& dispatch = *piece.dispatch;
    // Dispatches that overlap could not be timed apart.
    if (!follows_barrier && (dispatch.waits || query_count_ > 0))
      barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT);
    vk_.CmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, context_.pipelines.at(dispatch.variant));
    vk_.CmdBindDescriptorSets(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, context_.layout, 0, 1,
                              &sets_.at(dispatch.blocks), 0, nullptr);
    vk_.CmdPushConstants(buffer_, context_.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof dispatch.parameters,
                         dispatch.parameters.data());
    vk_.CmdDispatchBase(buffer_, 0, piece.first_layer, 0, piece.width, piece.layers, 1);
    if (piece.ends_dispatch) stamp();
  }

  void make_queries(size_t count) {
    query_count_ = count;
    queries_ = owner_.make(
        vk_.CreateQueryPool, vk_.DestroyQueryPool,
        {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0, VK_QUERY_TYPE_TIMESTAMP, query_count_}, "time a plan");
    vk_.CmdResetQueryPool(buffer_, queries_, 0, query_count_);
  }

  void stamp() {
    if (query_count_ > 0) vk_.CmdWriteTimestamp(buffer_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, stamps_++);
  }

  void make_sets(std::span<const Dispatch> dispatches) {
    for (const Dispatch& dispatch : dispatches) sets_[dispatch.blocks] = VK_NULL_HANDLE;
    if (sets_.empty()) return;
    const auto count = static_cast<uint32_t>(sets_.size());
    const std::array<VkDescriptorPoolSize, 2> sizes = {
        {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count * operand_count},
         {VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, count * texel_bindings}}};
    VkDescriptorPool pool =
        owner_.make(vk_.CreateDescriptorPool, vk_.DestroyDescriptorPool,
                    {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, count, 2, sizes.data()}, "bind blocks");
    for (auto& [blocks, set] : sets_) {
      const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool, 1,
                                             &context_.set_layout};
      check(vk_.AllocateDescriptorSets(context_.device, &info, &set), "bind blocks");
      for (uint32_t binding = 0; binding < binding_count; ++binding) bind(set, binding, blocks);
    }
  }

  void bind(VkDescriptorSet set, uint32_t binding, const std::array<Block*, operand_count>& blocks) {
    VkWriteDescriptorSet write{
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, binding, 0, 1, type_of_binding(binding)};
    VkDescriptorBufferInfo whole{VK_NULL_HANDLE, 0, VK_WHOLE_SIZE};
    if (binding < operand_count) {
      whole.buffer = VulkanBlock::buffer_of(blocks[binding]);
      write.pBufferInfo = &whole;
    } else {
      const size_t view = binding - operand_count;
      write.pTexelBufferView = &VulkanBlock::view_of(blocks[view / texel_formats.size()], view % texel_formats.size());
    }
    vk_.UpdateDescriptorSets(context_.device, 1, &write, 0, nullptr);
  }

  void barrier(VkPipelineStageFlags after = all_work, VkPipelineStageFlags before = all_work) {
    const VkMemoryBarrier all{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                              VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vk_.CmdPipelineBarrier(buffer_, after, before, 0, 1, &all, 0, nullptr, 0, nullptr);
  }

  void copy(const std::vector<BlockCopy>& copies) {
    for (const BlockCopy& one : copies) {
      const VkBufferCopy region{one.from_offset, one.to_offset, one.bytes};
      vk_.CmdCopyBuffer(buffer_, VulkanBlock::buffer_of(one.from), VulkanBlock::buffer_of(one.to), 1, &region);
    }
    if (!copies.empty()) barrier();
  }

  const VulkanHandles& context_;
  const Instance& vk_;
  Owner owner_;
  VkCommandPool pool_{};
  std::vector<VkCommandBuffer> buffers_;
  VkCommandBuffer buffer_ = nullptr;  ///< The last.
  uint32_t stamps_ = 0;
  VkQueryPool queries_{};
  uint32_t query_count_ = 0;
  std::map<std::array<Block*, operand_count>, VkDescriptorSet> sets_;
};

class VulkanDevice final : public Device {
 public:
  explicit VulkanDevice(int index) : context_(index), vk_(context_.vk) {}

  const DeviceFacts& facts() const override { return context_.adapter.facts; }
  std::unique_ptr<Block> allocate(size_t bytes, Memory memory) override {
    return std::make_unique<VulkanBlock>(context_, bytes, memory);
  }
  std::unique_ptr<Recording> record(const Commands& commands) override {
    return std::make_unique<VulkanRecording>(context_, commands);
  }

  bool prepare(const Variant& variant, PipelineCache& cache) override {
    if (context_.pipelines.contains(variant)) return false;
    Owner brief(context_.device);
    constexpr VkPipelineShaderStageCreateFlags full_subgroups =
        VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                           .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
                                           .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr,
                                                     has_matrices(*variant.code) ? full_subgroups : 0,
                                                     VK_SHADER_STAGE_COMPUTE_BIT, load_module(brief, variant), "main"},
                                           .layout = context_.layout};
    VkPipeline pipeline{};
    check(vk_.CreateComputePipelines(context_.device, driver_cache(cache), 1, &info, nullptr, &pipeline),
          "build a kernel");
    context_.pipelines[variant] = context_.owner.adopt(pipeline, vk_.DestroyPipeline);
    return true;
  }

  void store_pipelines(PipelineCache& cache) override {
    size_t size = 0;
    if (vk_.GetPipelineCacheData(context_.device, driver_cache(cache), &size, nullptr) != VK_SUCCESS) return;
    std::string bytes(size, '\0');
    if (vk_.GetPipelineCacheData(context_.device, driver_cache_, &size, bytes.data()) == VK_SUCCESS)
      cache.put(cache_key, bytes.substr(0, size));
  }

 private:
  static constexpr const char* cache_key = "pipelines";

  VkShaderModule load_module(Owner& owner, const Variant& variant) const {
    const std::array choices = {variant.types,      variant.tile,  variant.operation,
                                variant.activation, variant.flags, context_.adapter.reads_texels ? 1 : 0};
    std::vector<uint32_t> words = specialised(variant.code->spirv, choices);
    if (has_matrices(*variant.code)) words = with_khronos_matrices(words);
    if (context_.adapter.preserves_special_values) words = preserving_special_values(words);
    return owner.make(
        vk_.CreateShaderModule, vk_.DestroyShaderModule,
        {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, words.size() * sizeof(uint32_t), words.data()},
        "load a kernel");
  }

  VkPipelineCache load_cache(Owner& owner, std::string_view bytes) const {
    return owner.make(vk_.CreatePipelineCache, vk_.DestroyPipelineCache,
                      {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0, bytes.size(), bytes.data()},
                      "load its cache");
  }

  VkPipelineCache driver_cache(const PipelineCache& cache) {
    if (driver_cache_ != VK_NULL_HANDLE) return driver_cache_;
    driver_cache_ = load_cache(context_.owner, cache.find(cache_key));
    if (const std::string_view bytes = cache.find_embedded(cache_key); !bytes.empty()) {
      Owner brief(context_.device);
      VkPipelineCache embedded = load_cache(brief, bytes);
      check(vk_.MergePipelineCaches(context_.device, driver_cache_, 1, &embedded), "load its cache");
    }
    return driver_cache_;
  }

  VulkanHandles context_;
  const Instance& vk_;
  VkPipelineCache driver_cache_{};
};

}  // namespace
}  // namespace vulkan

std::unique_ptr<Device> open_vulkan(int index) { return std::make_unique<vulkan::VulkanDevice>(index); }

}  // namespace plumb::gpu
