#include "plumb/devices.h"

#include "cli/console.h"
#include "cli/options.h"

namespace plumb::cli {
namespace {

Json device_json(const DeviceInfo& device) {
  Json object = Json::object({{"name", device.name}});
  for (const auto& [key, value] : device.properties) object.add(key, value);
  return object;
}

Json backend_json(const BackendInfo& backend) {
  return Json::object({{"name", backend.name},
                       {"available", backend.available},
                       {"devices", json_array(backend.devices, device_json)},
                       {"reason", backend.available ? Json() : Json(backend.reason)}});
}

void print_backend(const BackendInfo& backend) {
  print("{}: {}", backend.name, backend.available ? "available" : "not available: " + backend.reason);
  for (size_t i = 0; i < backend.devices.size(); ++i) {
    Table table("ll");
    table.add({format("device {}", i), backend.devices[i].name});
    for (const auto& [key, value] : backend.devices[i].properties) table.add({"  " + key, value});
    table.print();
  }
}

}  // namespace

Status devices_command(const Options& options) {
  const std::vector<BackendInfo> backends = devices();
  if (options.json) {
    print_json(Json::object({{"backends", json_array(backends, backend_json)}}));
  } else {
    for (const BackendInfo& backend : backends) print_backend(backend);
  }
  return Status::Success;
}

}  // namespace plumb::cli
