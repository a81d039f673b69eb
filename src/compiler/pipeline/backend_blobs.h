#pragma once

#include "compiler/pipeline/formats.h"
#include "plumb/compiler.h"
#include "runtime/artifact/blobs.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Those of one model of an artifact. A source file has none.
BackendBlobs stored_blobs(const ModelFile& file, const std::string& model);
/// The same, unless `options` change the graph. Each that is lost that way gets a warning.
BackendBlobs surviving_blobs(const ModelFile& file, const std::string& model, const CompileOptions& options);

/// Asks each of `options.backends` what it wants stored for a finished network. Its answer replaces its entry in
/// `blobs`.
void add_backend_blobs(const Network& network, const CompileOptions& options, BackendBlobs& blobs);

}  // namespace plumb
