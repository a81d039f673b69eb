#include "backends/gpu/library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "core/check.h"

namespace plumb::gpu {
namespace {

void* load_if_exporting(const char* name, const char* symbol) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  return library != nullptr && dlsym(library, symbol) != nullptr ? library : nullptr;
}

}  // namespace

const char* setting(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != 0 ? value : nullptr;
}

void* load_driver(const char* variable, std::initializer_list<const char*> names, const char* symbol) {
  if (const char* chosen = setting(variable)) {
    if (void* library = load_if_exporting(chosen, symbol)) return library;
    fail(ErrorCode::Device, "{} names '{}', which cannot be loaded or lacks {}", variable, chosen, symbol);
  }
  for (const char* name : names) {
    if (void* library = load_if_exporting(name, symbol)) return library;
  }
  fail(ErrorCode::Device, "found neither {} nor a vendor's library; install a driver, or set {} to its path",
       *names.begin(), variable);
}

void* find_symbol(void* library, const char* symbol) {
  void* address = dlsym(library, symbol);
  if (address == nullptr) fail(ErrorCode::Device, "the driver lacks {}", symbol);
  return address;
}

DeviceInfo describe_device(const DeviceFacts& facts, const decltype(DeviceInfo::properties)& own) {
  DeviceInfo info{facts.name,
                  {{"driver", facts.driver},
                   {"software", yes_or_no(facts.kind == DeviceKind::Software)},
                   {"unified_memory", yes_or_no(facts.unified_memory)},
                   {"largest_buffer", format("{} MiB", facts.largest_block >> 20)}}};
  info.properties.insert(info.properties.end(), own.begin(), own.end());
  return info;
}

}  // namespace plumb::gpu
