#include "runtime/backends/gpu/library.h"

#include "runtime/backends/gpu/tiling.h"
#include "runtime/core/check.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/library.h"

namespace plumb::gpu {
namespace {

void* load_if_exporting(const char* name, const char* symbol) {
  void* library = SharedLibrary(name).handle();
  return library != nullptr && library_symbol(library, symbol) != nullptr ? library : nullptr;
}

}  // namespace

void* load_driver(const char* variable, const std::vector<const char*>& names, const char* symbol) {
  if (const auto reason = why_no_library_loads()) fail(ErrorCode::Device, "{}", *reason);
  if (const auto chosen = environment_variable(variable)) {
    if (void* library = load_if_exporting(chosen->c_str(), symbol)) return library;
    fail(ErrorCode::Device, "{} names '{}', which cannot be loaded or lacks {}", variable, *chosen, symbol);
  }
  for (const char* name : names) {
    if (void* library = load_if_exporting(name, symbol)) return library;
  }
  fail(ErrorCode::Device, "found neither {} nor a vendor's library; install a driver, or set {} to its path",
       *names.begin(), variable);
}

void* find_symbol(void* library, const char* symbol) {
  void* address = library_symbol(library, symbol);
  if (address == nullptr) fail(ErrorCode::Device, "the driver lacks {}", symbol);
  return address;
}

DeviceInfo describe_device(const DeviceFacts& facts, const decltype(DeviceInfo::properties)& own) {
  DeviceInfo info{facts.name,
                  {{"driver", facts.driver},
                   {"software", yes_or_no(facts.kind == DeviceKind::Software)},
                   {"unified_memory", yes_or_no(facts.unified_memory)},
                   {"largest_buffer", format("{} MiB", facts.largest_block >> 20)},
                   {"fp16_sums", yes_or_no(sums_in_halves(facts))},
                   {"int8_dot_products", yes_or_no(facts.features.dot_products)},
                   {"matrix_units", yes_or_no(multiplies_matrices(facts))}}};
  info.properties.insert(info.properties.end(), own.begin(), own.end());
  return info;
}

}  // namespace plumb::gpu
