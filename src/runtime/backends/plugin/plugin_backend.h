#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plumb/devices.h"
#include "plumb/plugin.h"
#include "plumb/session.h"
#include "runtime/plan/backend.h"

namespace plumb::plugin {

/// Why this machine lacks the backend, or nothing.
std::optional<std::string> absence(const plumb_plugin_backend& table);
std::vector<DeviceInfo> devices(const plumb_plugin_backend& table);
std::unique_ptr<Backend> make_backend(const plumb_plugin_backend& table, const SessionOptions& options);

}  // namespace plumb::plugin
