#include "runtime/backends/plugin/plugins.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/check.h"
#include "runtime/platform/library.h"

namespace plumb::plugin {
namespace {

// The sizes that the structs had in the first version, which no plugin falls short of.
constexpr size_t first_plugin_size = offsetof(plumb_plugin, operators) + sizeof(void*);
constexpr size_t first_backend_size = offsetof(plumb_plugin_backend, load) + sizeof(void*);
constexpr size_t first_operator_size = offsetof(plumb_plugin_operator, run) + sizeof(void*);
constexpr size_t longest_backend_name = 32;

template <class... Args>
void expect(bool holds, std::string_view pattern, const Args&... arguments) {
  if (!holds) fail(ErrorCode::InvalidArgument, pattern, arguments...);
}

/// The members that both sides know.
template <class Struct>
Struct known_part(const Struct* given, size_t first_size, std::string_view type) {
  expect(given != nullptr && given->size >= first_size, "a {} is missing, or its `size` is too small", type);
  Struct known{};
  std::memcpy(&known, given, std::min(given->size, sizeof known));
  return known;
}

template <class Struct>
void expect_new_name(const std::vector<Struct>& others, const char* name, std::string_view what) {
  expect(name != nullptr && *name != '\0', "one {} has no name", what);
  for (const Struct& other : others) expect(std::strcmp(other.name, name) != 0, "{} '{}' is defined twice", what, name);
}

void check_backend(const plumb_plugin_backend& backend) {
  const std::string_view name = backend.name;
  expect(name.size() <= longest_backend_name &&
             name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string_view::npos,
         "the name of backend '{}' must be up to {} of a-z, 0-9, '_' and '-'", name, longest_backend_name);
  const std::pair<const char*, bool> functions[] = {{"device_name", backend.device_name != nullptr},
                                                    {"create", backend.create != nullptr},
                                                    {"destroy", backend.destroy != nullptr},
                                                    {"refusal", backend.refusal != nullptr},
                                                    {"compile", backend.compile != nullptr},
                                                    {"run", backend.run != nullptr},
                                                    {"release", backend.release != nullptr},
                                                    {"save", backend.save != nullptr || backend.load == nullptr},
                                                    {"load", backend.load != nullptr || backend.save == nullptr}};
  for (const auto& [function, given] : functions) expect(given, "backend '{}' lacks `{}`", name, function);
}

const plumb_plugin* open_plugin(const std::string& path) {
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  const SharedLibrary library(file);
  if (!library) fail(ErrorCode::Io, "it cannot be loaded: {}", library.failure());
  const auto entry =
      reinterpret_cast<decltype(&plumb_plugin_entry)>(library_symbol(library.handle(), "plumb_plugin_entry"));
  expect(entry != nullptr, "it is no Plumb plugin: it does not export `plumb_plugin_entry`");
  return entry(PLUMB_PLUGIN_ABI_VERSION);
}

}  // namespace

void Plugins::add(const plumb_plugin* plugin) {
  expect(plugin != nullptr, "its entry point gives nothing for ABI version {}", PLUMB_PLUGIN_ABI_VERSION);
  if (std::find(added_.begin(), added_.end(), plugin) != added_.end()) return;
  added_.push_back(plugin);
  if (plugin->abi_version != PLUMB_PLUGIN_ABI_VERSION) {
    fail(ErrorCode::Unsupported, "it has ABI version {}, and this Plumb has {}; build it with this Plumb's plugin.h",
         plugin->abi_version, PLUMB_PLUGIN_ABI_VERSION);
  }
  const plumb_plugin lists = known_part(plugin, first_plugin_size, "plumb_plugin");
  expect((lists.backends != nullptr || lists.backend_count == 0) &&
             (lists.operators != nullptr || lists.operator_count == 0),
         "it counts backends or operators that it does not list");
  for (const plumb_plugin_backend* given : std::span(lists.backends, lists.backend_count)) {
    const plumb_plugin_backend backend = known_part(given, first_backend_size, "plumb_plugin_backend");
    expect_new_name(backends, backend.name, "backend");
    check_backend(backend);
    backends.push_back(backend);
  }
  for (const plumb_plugin_operator* given : std::span(lists.operators, lists.operator_count)) {
    const plumb_plugin_operator op = known_part(given, first_operator_size, "plumb_plugin_operator");
    expect_new_name(operators, op.name, "operator");
    expect(op.infer != nullptr && op.run != nullptr, "operator '{}' lacks `infer` or `run`", op.name);
    operators.push_back(op);
  }
}

Plugins load_plugins(std::span<const std::string> paths) {
  Plugins plugins;
  for (const std::string& path : paths) {
    try {
      plugins.add(open_plugin(path));
    } catch (const Error& error) {
      rethrow_in(format("plugin '{}'", path), error);
    }
  }
  return plugins;
}

}  // namespace plumb::plugin
