#include "plumb/devices.h"

#include "compiler/files/json.h"
#include "tools/command/console.h"
#include "tools/command/options.h"
#include "tools/report/documents.h"

namespace plumb::cli {
namespace {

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
  const std::vector<BackendInfo> backends = devices(options.plugins);
  if (options.json) {
    print_json(report::devices_json(backends));
  } else {
    for (const BackendInfo& backend : backends) print_backend(backend);
  }
  return Status::Success;
}

}  // namespace plumb::cli
