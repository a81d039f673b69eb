#include "runtime/backends/gpu/memory.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/core/check.h"

namespace plumb::gpu {
namespace {

constexpr size_t megabyte = size_t{1} << 20;
constexpr size_t staging_chunk = 8 * megabyte;

size_t aligned(size_t bytes) {
  return std::max<size_t>(1, (bytes + block_alignment - 1) / block_alignment) * block_alignment;
}

}  // namespace

DeviceMemory::DeviceMemory(Device& device, const Options& options, const Trace& trace)
    : device_(device),
      trace_(trace),
      weight_store_(options.weight_store),
      largest_block_(std::min(options.largest_block, device.facts().largest_block) / block_alignment * block_alignment -
                     zero_header),
      stages_writes_(options.always_stage || !device.facts().unified_memory),
      stages_reads_(stages_writes_ || device.facts().reads_through_staging) {}

BlockPtr DeviceMemory::allocate(size_t bytes, Memory memory, const char* allocator) {
  if (memory == Memory::Device && bytes > largest_block_) {
    fail(ErrorCode::LimitExceeded, "a tensor of {} bytes is past the device's limit of {}; use the cpu backend", bytes,
         largest_block_);
  }
  const size_t header = memory == Memory::Device ? zero_header : 0;
  const auto release = [&trace = trace_, allocator, header](const SizedBlock* block) {
    trace.instant("release", allocator, {{"allocator", allocator}},
                  {{"block", block->number}, {"size", header + block->bytes}});
    delete block;
  };
  BlockPtr block(new SizedBlock{device_.allocate(header + bytes, memory), bytes, block_count_++}, release);
  trace_.instant("block", allocator, {{"allocator", allocator}}, {{"block", block->number}, {"size", header + bytes}});
  static constexpr std::array<std::byte, zero_header> zeros{};
  write(std::span(zeros).first(header), {block, 0});
  return block;
}

BlockPtr DeviceMemory::at_least(BlockPtr& current, size_t bytes, Memory memory, const char* allocator) {
  if (current && current->bytes >= bytes) return current;
  // Older plans keep the block that they were recorded with. Growing by half bounds the sum of those.
  const size_t grown = current ? std::min(largest_block_, current->bytes / 2 * 3) : 0;
  current = allocate(aligned(std::max(bytes, grown)), memory, allocator);
  return current;
}

Region DeviceMemory::activations(size_t index, size_t bytes) {
  activations_.resize(std::max(activations_.size(), index + 1));
  return {at_least(activations_[index], bytes, Memory::Device, "activations"), zero_header};
}

BlockPtr DeviceMemory::staging(size_t bytes) { return at_least(staging_, bytes, Memory::Staging, "staging"); }

Region DeviceMemory::take_gap(size_t bytes) {
  for (WeightBlock& candidate : weight_blocks_) {
    for (const auto& gap : candidate.gaps) {
      const auto [offset, size] = gap;
      if (size < bytes) continue;
      candidate.gaps.erase(offset);
      if (size > bytes) candidate.gaps[offset + bytes] = size - bytes;
      return {candidate.block, offset};
    }
  }
  const size_t usual = std::min(largest_block_, megabyte << std::min<size_t>(2 * weight_blocks_.size(), 5));
  const BlockPtr block = allocate(std::max(bytes, usual), Memory::Device, "weights");
  weight_blocks_.push_back({block});
  if (block->bytes > bytes) weight_blocks_.back().gaps[zero_header + bytes] = block->bytes - bytes;
  return {block, zero_header};
}

void DeviceMemory::return_gap(const Region& region, size_t bytes) {
  const auto owner = std::ranges::find(weight_blocks_, region.block, &WeightBlock::block);
  auto& gaps = owner->gaps;
  const auto join_next = [&](auto gap) {
    const auto next = gaps.find(gap->first + gap->second);
    if (next == gaps.end()) return;
    gap->second += next->second;
    gaps.erase(next);
  };
  const auto gap = gaps.emplace(region.offset, bytes).first;
  join_next(gap);
  if (gap != gaps.begin()) join_next(std::prev(gap));
  if (gaps.begin()->second == region.block->bytes) weight_blocks_.erase(owner);
}

RegionPtr DeviceMemory::weights(const std::vector<ConstantPtr>& sources, const std::string& form,
                                const std::string& name, const std::function<Tensor()>& make) {
  if (weight_store_) return weight_store_->weights(sources, form, name, make);
  const auto key = std::pair(sources, form);
  if (const auto known = shared_weights_.find(key); known != shared_weights_.end()) return known->second.lock();

  double start = Trace::now_us();
  const Tensor elements = make();
  if (!form.empty()) trace_.span(start, "repack", name, {{"form", form}}, {{"size", elements.byte_size()}});
  const size_t bytes = aligned(elements.byte_size());
  const Region place = take_gap(bytes);
  const Trace::Numbers numbers = {{"block", place.block->number}, {"offset", place.offset}, {"size", bytes}};
  trace_.instant("allocate", name, {{"allocator", "weights"}}, numbers);
  RegionPtr region(new Region(place), [this, key, name, bytes, numbers](const Region* freed) {
    trace_.instant("free", name, {{"allocator", "weights"}}, numbers);
    shared_weights_.erase(key);
    return_gap(*freed, bytes);
    delete freed;
  });
  start = Trace::now_us();
  write({elements.bytes(), elements.byte_size()}, place);
  trace_.span(start, "upload", name, {}, numbers);
  if (!sources.empty()) shared_weights_[key] = region;
  return region;
}

std::shared_ptr<CacheCopy> DeviceMemory::cache_copy(size_t index, size_t bytes) {
  std::weak_ptr<CacheCopy>& known = cache_copies_[{index, bytes}];
  if (std::shared_ptr<CacheCopy> copy = known.lock()) return copy;
  auto copy =
      std::make_shared<CacheCopy>(CacheCopy{{allocate(aligned(bytes), Memory::Device, "caches"), zero_header}, bytes});
  known = copy;
  return copy;
}

void DeviceMemory::copy_now(const BlockCopy& copy) {
  const std::unique_ptr<Recording> recording = device_.record({.downloads = {copy}});
  recording->submit();
  recording->wait();
}

void DeviceMemory::write(std::span<const std::byte> from, const Region& to) {
  for (size_t done = 0; done < from.size(); done += staging_chunk) {
    const size_t bytes = std::min(staging_chunk, from.size() - done);
    const Region near = stages_writes_ ? Region{staging(bytes)} : Region{to.block, to.offset + done};
    std::memcpy(Mapping(near, bytes, Access::Write).address(), &from[done], bytes);
    if (stages_writes_) copy_now({near.block->block.get(), 0, to.block->block.get(), to.offset + done, bytes});
  }
}

void DeviceMemory::read(const Region& from, std::span<std::byte> to) {
  if (to.empty()) return;
  const Region near = stages_reads_ ? Region{staging(to.size())} : from;
  if (stages_reads_) copy_now({from.block->block.get(), from.offset, near.block->block.get(), 0, to.size()});
  std::memcpy(to.data(), Mapping(near, to.size(), Access::Read).address(), to.size());
}

}  // namespace plumb::gpu
