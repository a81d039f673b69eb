#include "runtime/session/plugins.h"

#include "runtime/backends/plugin/operators.h"
#include "runtime/core/build_parts.h"
#include "runtime/session/model_access.h"

namespace plumb {

Model with_plugins(Model model, std::span<const std::string> plugins) {
  if (!has_plugins) return model;
  GraphPtr graph = plugin::with_kernels(network_of(model).graph, plugin::kernels_of(plugin::load_plugins(plugins)));
  if (graph == network_of(model).graph) return model;
  Network network = network_of(model);
  network.graph = std::move(graph);
  return make_model(std::move(network), blobs_of(model));
}

}  // namespace plumb
