#pragma once

// What the compiler and the tools need of a Model beyond the public API.

#include "plumb/model.h"
#include "runtime/artifact/blobs.h"
#include "runtime/graph/network.h"

namespace plumb {

const Network& network_of(const Model& model);
const BackendBlobs& blobs_of(const Model& model);
/// Takes the graph as it is, optimised or not.
Model make_model(Network network, BackendBlobs blobs = {});

}  // namespace plumb
