#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "runtime/artifact/blobs.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Writes a `.plumb` file atomically, straight from the constants' memory. Equal networks give equal bytes.
/// `blobs` is empty, or has an entry for each network.
void write_artifact(std::span<const Network> networks, const std::string& path,
                    std::span<const BackendBlobs> blobs = {});

/// The bytes that `write_artifact` writes.
std::vector<std::byte> artifact_bytes(std::span<const Network> networks, std::span<const BackendBlobs> blobs = {});

}  // namespace plumb
