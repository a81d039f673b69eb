#pragma once

#include "artifact/blobs.h"
#include "graph/network.h"
#include "plumb/compiler.h"

namespace plumb {

/// Asks each of `options.backends` what it wants stored for a finished network. Its answer replaces its entry in
/// `blobs`.
void add_backend_blobs(const Network& network, const CompileOptions& options, BackendBlobs& blobs);

}  // namespace plumb
