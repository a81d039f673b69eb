#pragma once

#include <vector>

#include "runtime/backends/gpu/device.h"

namespace plumb::gpu {

/// Loads the first of `names` that exports `symbol`, or only the file that the environment `variable` names. It is
/// never unloaded, since drivers leave threads behind. Throws if there is none.
void* load_driver(const char* variable, const std::vector<const char*>& names, const char* symbol);
/// Throws if the library lacks it.
void* find_symbol(void* library, const char* symbol);

inline std::string yes_or_no(bool answer) { return answer ? "yes" : "no"; }
/// What `plumb devices` shows: the properties that both APIs have, and then `own`.
DeviceInfo describe_device(const DeviceFacts& facts, const decltype(DeviceInfo::properties)& own);

}  // namespace plumb::gpu
