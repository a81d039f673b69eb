#pragma once

// Between an artifact's blobs and the backends that they belong to.

#include <optional>
#include <span>

#include "runtime/artifact/blobs.h"
#include "runtime/graph/network.h"
#include "runtime/session/backends.h"

namespace plumb {

/// Gives each backend its blob, if the artifact is trusted. A blob that goes unused adds a warning to `choice`.
void hand_out_blobs(const BackendBlobs& blobs, bool trusted, BackendChoice& choice);

/// Plans `network` for `inputs` and returns what the first backend of `choice` stores, if anything. With `run` it also
/// runs the model, which reaches the plans that come after a data-dependent size.
std::optional<BackendBlob> make_blob(const Network& network, BackendChoice choice, std::span<const Tensor> inputs,
                                     bool run);

}  // namespace plumb
