#pragma once

#include "plumb/session.h"
#include "runtime/plan/executor.h"

namespace plumb {

/// `options.pinned_to_cpu`. Throws for a name that `graph` lacks, and if the options rule out the CPU.
PinnedNames checked_pins(const Graph& graph, const SessionOptions& options);

}  // namespace plumb
