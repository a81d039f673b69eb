#pragma once

// All that the executor asks of Vulkan or OpenCL. Every failure is an Error with the code Device or LimitExceeded.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "plumb/devices.h"
#include "runtime/backends/gpu/kernel.h"

namespace plumb::gpu {

class PipelineCache;

enum class Access { Read, Write };

/// One allocation of the driver's. It must outlive the recordings that use it.
class Block {
 public:
  virtual ~Block() = default;
  /// For staging blocks, and for all on unified memory; one range at a time. The host must fill a range that it maps
  /// for writing, and the device sees that after `unmap`.
  virtual std::byte* map(size_t offset, size_t bytes, Access access) = 0;
  virtual void unmap() = 0;
};

enum class Memory { Device, Staging };

constexpr int operand_count = 4;
constexpr int parameter_words = 32;

struct Dispatch {
  Variant variant;
  std::array<Block*, operand_count> blocks{};  ///< A, B, C and Y, each bound whole.
  std::array<int32_t, parameter_words> parameters{};
  uint32_t parameter_bytes = 0;
  int64_t groups = 0;
  int64_t work_per_group = 0;  ///< An estimate, in multiply-adds or what takes as long.
  bool waits = true;           ///< False if it may run beside all dispatches back to the last one that waits.
};

struct BlockCopy {
  Block* from = nullptr;
  size_t from_offset = 0;
  Block* to = nullptr;
  size_t to_offset = 0;
  size_t bytes = 0;
};

struct Commands {
  std::vector<BlockCopy> uploads;
  std::span<const Dispatch> dispatches;
  std::vector<BlockCopy> downloads;
  bool timed = false;
  int64_t work_per_submit = INT64_MAX;
};

/// In microseconds from the start of the first dispatch.
struct DeviceTime {
  double start = 0;
  double end = 0;
};

class Recording {
 public:
  virtual ~Recording() = default;
  virtual void submit() = 0;
  virtual void wait() = 0;
  /// One for each dispatch of a timed recording that has run, or none if the device has no clock.
  virtual std::vector<DeviceTime> times() = 0;
};

enum class DeviceKind { Discrete, Integrated, Software };

/// What kernels may use beyond the least that the APIs promise.
struct Features {
  bool halves = false;        ///< Arithmetic in fp16.
  bool dot_products = false;  ///< Of four bytes in a word.
  bool subgroups = false;     ///< Reductions across a subgroup.
  int matrix_side = 0;        ///< Of cooperative matrices that multiply halves and sum in float32, if it has any.
  int subgroup_size = 0;      ///< Of the kernels that use those.
  size_t largest_image = 0;   ///< The largest block that OpenCL can read as an image.
};

struct DeviceFacts {
  std::string name;
  std::string driver;
  size_t largest_block = 0;
  bool unified_memory = false;
  DeviceKind kind = DeviceKind::Integrated;
  bool reads_through_staging = false;  ///< The host caches staging blocks, but not the unified memory.
  bool caches_host_code = false;       ///< Its cached pipelines are machine code that runs in this process.
  Features features;
};

class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceFacts& facts() const = 0;
  virtual std::unique_ptr<Block> allocate(size_t bytes, Memory memory) = 0;
  /// Builds the pipeline of a variant unless it exists, and says whether it had to.
  virtual bool prepare(const Variant& variant, PipelineCache& cache) = 0;
  /// Adds the pipelines that `prepare` has built to the cache.
  virtual void store_pipelines(PipelineCache& cache) = 0;
  /// All variants must be prepared.
  virtual std::unique_ptr<Recording> record(const Commands& commands) = 0;
};

// Each of these loads its driver, and throws if there is none or it has no usable device. Real GPUs come first.
std::vector<DeviceInfo> vulkan_devices();
std::unique_ptr<Device> open_vulkan(int index);
std::vector<DeviceInfo> opencl_devices();
std::unique_ptr<Device> open_opencl(int index, bool timed);

}  // namespace plumb::gpu
