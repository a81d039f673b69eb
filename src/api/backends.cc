// The one place that knows every backend.

#include "api/backends.h"

#include <algorithm>
#include <array>

#include "api/edge.h"
#include "api/gpu.h"
#include "api/internal.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "core/check.h"
#include "core/text.h"
#include "plumb/devices.h"

namespace plumb {
namespace {

constexpr int most_threads = 1024;

struct BackendEntry {
  std::string_view name;
  /// Why this machine or build lacks the backend, or nothing. The functions below are called only if it is present.
  std::optional<std::string> (*absence)();
  std::vector<DeviceInfo> (*devices)() = nullptr;
  std::unique_ptr<Backend> (*make)(const SessionOptions& options) = nullptr;
  bool has_float16 = false;
};

std::optional<std::string> always_present() { return std::nullopt; }

std::vector<DeviceInfo> cpu_devices() {
  std::string isas;
  for (const std::string& isa : available_isas()) isas += (isas.empty() ? "" : ",") + isa;
  return {{cpu_model_name(),
           {{"isa", selected_isa({})}, {"isas", isas}, {"threads", std::to_string(default_thread_count())}}}};
}

std::unique_ptr<Backend> make_cpu(const SessionOptions& options) {
  return make_cpu_backend({.threads = options.threads, .isa = options.isa});
}

std::vector<DeviceInfo> reference_devices() { return {{"plain interpreter", {}}}; }
std::unique_ptr<Backend> make_reference(const SessionOptions& /*options*/) { return make_reference_backend(); }

template <GpuApi Api>
constexpr BackendEntry gpu_entry(std::string_view name) {
  return {name, [] { return gpu_absence(Api); }, [] { return gpu_devices(Api); },
          [](const SessionOptions& options) { return make_gpu_backend(Api, options); }, true};
}

constexpr std::array<BackendEntry, 4> table = {{
    {"cpu", always_present, cpu_devices, make_cpu},
    {"reference", always_present, reference_devices, make_reference},
    gpu_entry<GpuApi::Vulkan>("vulkan"),
    gpu_entry<GpuApi::OpenCl>("opencl"),
}};
/// It takes every node, so it ends a list that allows fallback.
constexpr const BackendEntry* last_resort = table.data();

using Entries = std::vector<const BackendEntry*>;

/// Arm NN's names for the same backends.
std::string without_alias(const std::string& lower) {
  return lower == "cpuacc" ? "cpu" : lower == "gpuacc" ? "opencl" : lower == "cpuref" ? "reference" : lower;
}

const BackendEntry& find_entry(const std::string& name) {
  const std::string lower = without_alias(lowercase(name));
  std::vector<std::string> known;
  for (const BackendEntry& entry : table) {
    if (entry.name == lower) return entry;
    known.emplace_back(entry.name);
  }
  fail(ErrorCode::InvalidArgument, "unknown backend '{}'; did you mean '{}'? The backends are {}", name,
       nearest_name(name, known), quoted_list(known));
}

void add_once(Entries& entries, const BackendEntry* entry) {
  if (std::find(entries.begin(), entries.end(), entry) == entries.end()) entries.push_back(entry);
}

Entries present_entries(const std::vector<std::string>& names, std::vector<std::string>& warnings) {
  if (names.empty()) fail(ErrorCode::InvalidArgument, "the list of backends is empty");
  Entries listed;
  for (const std::string& name : names) add_once(listed, &find_entry(name));
  Entries present;
  std::string reasons;
  for (const BackendEntry* entry : listed) {
    if (const std::optional<std::string> reason = entry->absence()) {
      warnings.push_back(format("backend '{}' is skipped: {}", entry->name, *reason));
      reasons += format("{}{}: {}", reasons.empty() ? "" : "; ", entry->name, *reason);
    } else {
      present.push_back(entry);
    }
  }
  if (present.empty()) {
    fail(ErrorCode::Device, "none of the listed backends is available ({}); add '{}' to the list", reasons,
         last_resort->name);
  }
  return present;
}

void check_device(const BackendEntry& entry, int device) {
  if (device == 0) return;
  const int64_t count = std::ssize(entry.devices());
  if (device < 0 || device >= count) {
    fail(ErrorCode::InvalidArgument, "backend '{}' has no device {}: it has {}, numbered from 0", entry.name, device,
         count);
  }
}

}  // namespace

BackendChoice choose_backends(const SessionOptions& options) {
  if (options.threads < 0 || options.threads > most_threads) {
    fail(ErrorCode::InvalidArgument, "the number of threads is {}, but must be from 1 to {}, or 0 for the default",
         options.threads, most_threads);
  }
  BackendChoice choice;
  Entries entries = present_entries(options.backends, choice.warnings);
  const BackendEntry& preferred = *entries.front();
  if (options.allow_fallback) add_once(entries, last_resort);

  SessionOptions resolved = options;
  // An index that was meant for a skipped backend says nothing of the CPU.
  if (&preferred == last_resort && !choice.warnings.empty()) resolved.device = 0;
  check_device(preferred, resolved.device);
  if (options.precision == Precision::Float16 && !preferred.has_float16) {
    choice.warnings.push_back(format("precision fp16 has no effect on backend '{}', which keeps fp32", preferred.name));
  }
  resolved.isa = lowercase(options.isa);
  resolved.threads = options.threads > 0 ? options.threads : default_thread_count();
  choice.isa = selected_isa(resolved.isa);
  for (const BackendEntry* entry : entries) {
    choice.backends.push_back(entry->make(resolved));
    choice.backends.back()->trace_to(options.on_trace);
    resolved.device = 0;
    if (entry == last_resort) choice.threads = resolved.threads;
  }
  return choice;
}

std::string canonical_backend_name(const std::string& name) { return std::string(find_entry(name).name); }

std::vector<BackendInfo> devices() {
  return guarded([] {
    std::vector<BackendInfo> infos;
    for (const BackendEntry& entry : table) {
      const std::optional<std::string> reason = entry.absence();
      infos.push_back({std::string(entry.name), !reason, reason ? std::vector<DeviceInfo>() : entry.devices(),
                       reason.value_or("")});
    }
    return infos;
  });
}

}  // namespace plumb
