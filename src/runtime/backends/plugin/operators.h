#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime/backends/plugin/plugins.h"
#include "runtime/graph/graph.h"

namespace plumb {

class CustomKernel;

namespace plugin {

using Kernels = std::map<std::string, std::shared_ptr<const CustomKernel>>;

/// The plugins' operators, by name.
Kernels kernels_of(const Plugins& plugins);

/// Gives each custom node that lacks its kernel the one of its name, and throws if there is none. Returns `graph`
/// itself if no node lacks one.
GraphPtr with_kernels(const GraphPtr& graph, const Kernels& kernels);

}  // namespace plugin
}  // namespace plumb
