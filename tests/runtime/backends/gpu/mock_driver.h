#pragma once

#include <cstdint>
#include <string_view>

/// What the mock driver does to the real ones behind it. The library exports one, as `mock_settings`.
struct MockSettings {
  std::string_view failing;  ///< The name of a function, which returns `status` once it has run `successes` times.
  int successes = 0;
  int status = 0;
  /// Vulkan reports a discrete GPU with the least limits that its specification allows.
  bool is_modest = false;
  int merged_caches = 0;
  /// Vulkan reports a heap of the device's own, which is full, before the real one.
  bool has_full_heap = false;
  /// Both APIs report an integrated GPU of this name. It starts as $MOCK_GPU.
  const char* gpu_name = nullptr;
  /// Vulkan's only cached memory is not coherent: the host gets a copy of it.
  bool is_incoherent = false;
  /// The device is lost if one submit has more groups.
  int64_t watchdog_groups = INT64_MAX;
  /// Vulkan shows its device only to a program that asks for portability, as MoltenVK does.
  bool is_layered = false;
  /// Follows OpenCL's CL_DEVICE_VERSION.
  std::string_view build;

  // What the driver has seen.
  int64_t groups = 0;
  int64_t invalidated_bytes = 0;
  int64_t bytes_mapped_to_read = 0;
  int64_t bytes_mapped_to_write = 0;
  int programs_from_source = 0;
  int modules = 0;
  int modules_that_preserve_nan = 0;
  int specialisation_constants = 0;
};
