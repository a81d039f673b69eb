#pragma once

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
};
