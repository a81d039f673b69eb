#include "plumb/devices.h"

#include "runtime/session/c/handles.h"

struct plumb_devices {
  struct Entry {
    std::string backend;
    int32_t index = 0;
    std::string name;
  };
  std::vector<Entry> entries;
};

namespace {

const plumb_devices::Entry* entry_at(const plumb_devices* devices, size_t position) {
  return position < plumb_devices_count(devices) ? &devices->entries[position] : nullptr;
}

}  // namespace

plumb_status plumb_devices_list(const plumb_options* options, plumb_devices** devices, plumb_error** error) {
  return plumb::c::make_handle(devices, error, [&] {
    plumb_devices list;
    for (const plumb::BackendInfo& backend :
         options != nullptr ? plumb::devices(options->session.plugins) : plumb::devices()) {
      for (int32_t i = 0; i < std::ssize(backend.devices); ++i)
        list.entries.push_back({backend.name, i, backend.devices[i].name});
    }
    return list;
  });
}

size_t plumb_devices_count(const plumb_devices* devices) { return devices != nullptr ? devices->entries.size() : 0; }

const char* plumb_devices_backend(const plumb_devices* devices, size_t position) {
  const plumb_devices::Entry* entry = entry_at(devices, position);
  return entry != nullptr ? entry->backend.c_str() : nullptr;
}

int32_t plumb_devices_index(const plumb_devices* devices, size_t position) {
  const plumb_devices::Entry* entry = entry_at(devices, position);
  return entry != nullptr ? entry->index : -1;
}

const char* plumb_devices_name(const plumb_devices* devices, size_t position) {
  const plumb_devices::Entry* entry = entry_at(devices, position);
  return entry != nullptr ? entry->name.c_str() : nullptr;
}

void plumb_devices_free(plumb_devices* devices) { delete devices; }
