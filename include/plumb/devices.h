#pragma once

#include <string>
#include <utility>
#include <vector>

#include "plumb/export.h"

namespace plumb {

struct DeviceInfo {
  std::string name;
  /// Capabilities as text, such as {"isa", "avx2"}. Each backend has its own keys.
  std::vector<std::pair<std::string, std::string>> properties;
};

struct BackendInfo {
  std::string name;
  bool available = false;
  std::vector<DeviceInfo> devices;
  std::string reason;  ///< Why it is not available.
};

/// Every backend that `SessionOptions::backends` accepts, whether or not this machine has it.
PLUMB_API std::vector<BackendInfo> devices();
/// The same, and then the backends of these plugin libraries, as for `SessionOptions::plugins`.
PLUMB_API std::vector<BackendInfo> devices(const std::vector<std::string>& plugins);

}  // namespace plumb
