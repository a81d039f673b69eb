// The one place that knows every backend.

#include "runtime/session/backends.h"

#include <algorithm>
#include <functional>

#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/plugin/plugin_backend.h"
#include "runtime/backends/plugin/plugins.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/session/edge.h"
#include "runtime/session/gpu.h"

namespace plumb {
namespace {

constexpr int most_threads = 1024;

struct BackendEntry {
  std::string_view name;
  /// Why this machine or build lacks the backend, or nothing. The functions below are called only if it is present.
  std::function<std::optional<std::string>()> absence;
  std::function<std::vector<DeviceInfo>()> devices;
  std::function<std::unique_ptr<Backend>(const SessionOptions& options, Resources& resources)> make;
  bool has_float16 = false;
  bool is_gpu = false;
};

std::optional<std::string> always_present() { return std::nullopt; }

std::vector<DeviceInfo> cpu_devices() {
  std::string isas;
  for (const std::string& isa : available_isas()) isas += (isas.empty() ? "" : ",") + isa;
  return {{cpu_model_name(),
           {{"isa", selected_isa({})}, {"isas", isas}, {"threads", std::to_string(default_thread_count())}}}};
}

std::unique_ptr<Backend> make_cpu(const SessionOptions& options, Resources& resources) {
  const auto make_pool = [&] { return make_thread_pool(options.threads); };
  return make_cpu_backend({.isa = options.isa,
                           .pool = resources.shared<cpu::ThreadPool>(format("cpu {}", options.threads), make_pool),
                           .in_fp16 = options.precision == Precision::Float16});
}

std::vector<DeviceInfo> reference_devices() { return {{"plain interpreter", {}}}; }
std::unique_ptr<Backend> make_reference(const SessionOptions& /*options*/, Resources& /*resources*/) {
  return make_reference_backend();
}

template <GpuApi Api>
BackendEntry gpu_entry(std::string_view name) {
  return {name,
          [] { return gpu_absence(Api); },
          [] { return gpu_devices(Api); },
          [](const SessionOptions& options, Resources& resources) { return make_gpu_backend(Api, options, resources); },
          true,
          true};
}

BackendEntry plugin_entry(const plumb_plugin_backend& backend) {
  return {backend.name, [=] { return plugin::absence(backend); }, [=] { return plugin::devices(backend); },
          [=](const SessionOptions& options, Resources&) { return plugin::make_backend(backend, options); },
          backend.has_float16 != 0};
}

/// The first takes every node, so it ends a list that allows fallback.
using Table = std::vector<BackendEntry>;
using Entries = std::vector<const BackendEntry*>;

Table make_table(const std::vector<std::string>& plugins) {
  Table table = {{"cpu", always_present, cpu_devices, make_cpu},
                 {"reference", always_present, reference_devices, make_reference},
                 gpu_entry<GpuApi::Vulkan>("vulkan"),
                 gpu_entry<GpuApi::OpenCl>("opencl")};
  if (!has_plugins && !plugins.empty()) fail(ErrorCode::Unsupported, "this build of Plumb leaves out plugins");
  if (!has_plugins) return table;
  for (const plumb_plugin_backend& backend : plugin::load_plugins(plugins).backends) {
    const std::string name = canonical_backend_name(backend.name);
    if (std::any_of(table.begin(), table.end(), [&](const BackendEntry& entry) { return entry.name == name; }))
      fail(ErrorCode::InvalidArgument, "a plugin calls its backend '{}', which is one of Plumb's own", backend.name);
    table.push_back(plugin_entry(backend));
  }
  return table;
}

const BackendEntry& find_entry(const Table& table, const std::string& name) {
  const std::string canonical = canonical_backend_name(name);
  std::vector<std::string> known;
  for (const BackendEntry& entry : table) {
    if (entry.name == canonical) return entry;
    known.emplace_back(entry.name);
  }
  fail(ErrorCode::InvalidArgument,
       "unknown backend '{}'; did you mean '{}'? The backends are {}, and --plugin FILE adds a plugin's", name,
       nearest_name(name, known), quoted_list(known));
}

void add_once(Entries& entries, const BackendEntry* entry) {
  if (std::find(entries.begin(), entries.end(), entry) == entries.end()) entries.push_back(entry);
}

bool says_yes(const DeviceInfo& device, std::string_view property) {
  return std::ranges::any_of(device.properties,
                             [&](const auto& pair) { return pair.first == property && pair.second == "yes"; });
}

/// A software device is slower than the CPU backend, and must not hide a real GPU behind another API.
std::optional<std::string> why_skipped(const BackendEntry& entry, const SessionOptions& options,
                                       bool is_first_present) {
  if (std::optional<std::string> reason = entry.absence()) return reason;
  const auto is_this = [&](const std::string& name) { return canonical_backend_name(name) == entry.name; };
  if (!entry.is_gpu || std::ranges::all_of(options.backends, is_this) || (is_first_present && options.device != 0))
    return std::nullopt;
  const DeviceInfo best = entry.devices().front();
  if (!says_yes(best, "software")) return std::nullopt;
  return format("it has only a software device, '{}'; to run on that, list '{}' alone", best.name, entry.name);
}

Entries present_entries(const Table& table, const SessionOptions& options, std::vector<std::string>& warnings) {
  if (options.backends.empty()) fail(ErrorCode::InvalidArgument, "the list of backends is empty");
  Entries listed;
  for (const std::string& name : options.backends) add_once(listed, &find_entry(table, name));
  Entries present;
  std::string reasons;
  for (const BackendEntry* entry : listed) {
    if (const std::optional<std::string> reason = why_skipped(*entry, options, present.empty())) {
      warnings.push_back(format("backend '{}' is skipped: {}", entry->name, *reason));
      reasons += format("{}{}: {}", reasons.empty() ? "" : "; ", entry->name, *reason);
    } else {
      present.push_back(entry);
    }
  }
  if (present.empty()) {
    fail(ErrorCode::Device, "none of the listed backends is available ({}); add '{}' to the list", reasons,
         table.front().name);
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

BackendInfo info_of(const BackendEntry& entry) {
  const std::optional<std::string> reason = entry.absence();
  return {std::string(entry.name), !reason, reason ? std::vector<DeviceInfo>() : entry.devices(), reason.value_or("")};
}

}  // namespace

Precision parse_precision(const std::string& word) {
  if (lowercase(word) == "fp32") return Precision::Float32;
  if (lowercase(word) == "fp16") return Precision::Float16;
  fail(ErrorCode::InvalidArgument, "the precision '{}' is neither 'fp32' nor 'fp16'", word);
}

bool sums_in_fp16(const std::string& backend, const SessionOptions& options) {
  if (options.precision != Precision::Float16) return false;
  if (backend == "cpu") return has_fp16_kernels(options.isa);
  const std::vector<DeviceInfo> devices = describe_backend(backend, options.plugins).devices;
  return options.device >= 0 && options.device < std::ssize(devices) && says_yes(devices[options.device], "fp16_sums");
}

BackendInfo describe_backend(const std::string& name, const std::vector<std::string>& plugins) {
  return info_of(find_entry(make_table(plugins), name));
}

std::vector<std::string> serving_backends(const SessionOptions& options) {
  const Table table = make_table(options.plugins);
  std::vector<std::string> names;
  for (const std::string& name : options.backends) {
    const BackendEntry& entry = find_entry(table, name);
    if (!why_skipped(entry, options, names.empty())) names.emplace_back(entry.name);
  }
  return names;
}

void check_thread_count(int threads) {
  if (threads < 0 || threads > most_threads) {
    fail(ErrorCode::InvalidArgument, "the number of threads is {}, but must be from 1 to {}, or 0 for the default",
         threads, most_threads);
  }
}

BackendChoice choose_backends(const SessionOptions& options) {
  Resources own;
  return choose_backends(options, own);
}

BackendChoice choose_backends(const SessionOptions& options, Resources& resources) {
  check_thread_count(options.threads);
  if (!has_tracing && options.on_trace) fail(ErrorCode::Unsupported, "this build of Plumb leaves out tracing");
  BackendChoice choice;
  const Table table = make_table(options.plugins);
  const BackendEntry* last_resort = table.data();
  Entries entries = present_entries(table, options, choice.warnings);
  const BackendEntry& preferred = *entries.front();
  if (options.allow_fallback) add_once(entries, last_resort);

  SessionOptions resolved = options;
  // An index that was meant for a skipped backend says nothing of the CPU.
  if (&preferred == last_resort && !choice.warnings.empty()) resolved.device = 0;
  check_device(preferred, resolved.device);
  if (options.precision == Precision::Float16 && !preferred.has_float16 &&
      !sums_in_fp16(std::string(preferred.name), options)) {
    choice.warnings.push_back(format("precision fp16 has no effect on backend '{}', which keeps fp32", preferred.name));
  }
  resolved.isa = lowercase(options.isa);
  if (resolved.threads == 0) resolved.threads = resources.default_threads();
  if (resolved.threads == 0) resolved.threads = default_thread_count();
  choice.isa = selected_isa(resolved.isa);
  for (const BackendEntry* entry : entries) {
    choice.backends.push_back(entry->make(resolved, resources));
    choice.backends.back()->trace_to(options.on_trace);
    resolved.device = 0;
    if (entry == last_resort) choice.threads = resolved.threads;
  }
  return choice;
}

void check_backend_names(const SessionOptions& options) {
  const Table table = make_table(options.plugins);
  for (const std::string& name : options.backends) find_entry(table, name);
}

std::string canonical_backend_name(const std::string& name) {
  const std::string lower = lowercase(name);
  // Arm NN's names for the same backends.
  return lower == "cpuacc" ? "cpu" : lower == "gpuacc" ? "opencl" : lower == "cpuref" ? "reference" : lower;
}

std::vector<BackendInfo> devices() { return devices({}); }

std::vector<BackendInfo> devices(const std::vector<std::string>& plugins) {
  return guarded([&] {
    std::vector<BackendInfo> infos;
    for (const BackendEntry& entry : make_table(plugins)) infos.push_back(info_of(entry));
    return infos;
  });
}

}  // namespace plumb
