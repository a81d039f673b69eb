#pragma once

#include "api/backends.h"

namespace plumb {

/// `choose_backends`, where every backend but the CPU refuses the nodes of `options.pinned_to_cpu`.
/// Throws for a name that `graph` lacks.
BackendChoice choose_pinned_backends(const Graph& graph, const SessionOptions& options);

}  // namespace plumb
