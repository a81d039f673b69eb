#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace plumb {

/// Something that a session did. docs/trace.md lists the kinds and their details.
struct TraceEvent {
  std::string kind;  ///< "layer", "allocate", "upload", "dispatch", ...
  std::string name;  ///< The source node or tensor, if there is one.
  std::string backend;
  double start_us = 0;  ///< On `std::chrono::steady_clock`.
  double duration_us = 0;
  bool on_device = false;  ///< Whether the device, not the host, spent the time.
  std::vector<std::pair<std::string, std::string>> words;
  std::vector<std::pair<std::string, int64_t>> numbers;
};

}  // namespace plumb
