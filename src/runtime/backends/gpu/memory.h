#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/backends/gpu/gpu_backend.h"

namespace plumb::gpu {

constexpr size_t block_alignment = 256;
/// Each device block starts with this many zero bytes, which kernels read in place of padding.
constexpr size_t zero_header = block_alignment;

struct SizedBlock {
  std::unique_ptr<Block> block;
  size_t bytes = 0;    ///< Without a header.
  int64_t number = 0;  ///< For traces.
};
using BlockPtr = std::shared_ptr<const SizedBlock>;

/// A part of a block.
struct Region {
  BlockPtr block;
  size_t offset = 0;
};
using RegionPtr = std::shared_ptr<const Region>;

/// The device's copy of one of a generator's caches.
struct CacheCopy {
  Region region;
  size_t bytes = 0;
  const std::byte* host = nullptr;
  int64_t equal_after_run = -1;  ///< The last run that left both the same.
};

/// The host's access to a part of a block, until it goes.
class Mapping {
 public:
  Mapping(const Region& region, size_t bytes, Access access)
      : block_(*region.block->block), address_(block_.map(region.offset, bytes, access)) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { block_.unmap(); }

  std::byte* address() const { return address_; }

 private:
  Block& block_;
  std::byte* address_;
};

/// A session's allocators. Its plans run one at a time, so they share the blocks for activations and staging.
/// They share weights too, which go when the last plan that uses them does.
class DeviceMemory {
 public:
  DeviceMemory(Device& device, const Options& options, const Trace& trace);

  /// Without its header.
  size_t largest_block() const { return largest_block_; }
  bool needs_staging(Access access) const { return access == Access::Read ? stages_reads_ : stages_writes_; }

  /// At least `bytes` for the `index`th part of a plan's activations.
  Region activations(size_t index, size_t bytes);
  BlockPtr staging(size_t bytes);
  /// Uploads what `make` gives, unless that is on the device as this `form` of the same `sources`. With no sources it
  /// is never shared.
  RegionPtr weights(const std::vector<ConstantPtr>& sources, const std::string& form, const std::string& name,
                    const std::function<Tensor()>& make);
  /// The `index`th of this size, which lives as long as a plan uses it.
  std::shared_ptr<CacheCopy> cache_copy(size_t index, size_t bytes);

  // Both wait for their copy.
  void read(const Region& from, std::span<std::byte> to);
  void write(std::span<const std::byte> from, const Region& to);

  /// Counts the session's runs, whichever backends they use.
  void begin_run() { ++run_; }
  int64_t run() const { return run_; }

 private:
  struct WeightBlock {
    BlockPtr block;
    std::map<size_t, size_t> gaps;  ///< Sizes by offset.
  };

  BlockPtr allocate(size_t bytes, Memory memory, const char* allocator);
  BlockPtr at_least(BlockPtr& current, size_t bytes, Memory memory, const char* allocator);
  Region take_gap(size_t bytes);
  void return_gap(const Region& region, size_t bytes);
  void copy_now(const BlockCopy& copy);

  Device& device_;
  const Trace& trace_;
  std::shared_ptr<DeviceMemory> weight_store_;
  size_t largest_block_;
  bool stages_writes_;
  bool stages_reads_;
  int64_t block_count_ = 0;
  int64_t run_ = 0;
  std::map<std::pair<size_t, size_t>, std::weak_ptr<CacheCopy>> cache_copies_;
  std::vector<BlockPtr> activations_;
  BlockPtr staging_;
  std::vector<WeightBlock> weight_blocks_;
  std::map<std::pair<std::vector<ConstantPtr>, std::string>, std::weak_ptr<const Region>> shared_weights_;
};

}  // namespace plumb::gpu
