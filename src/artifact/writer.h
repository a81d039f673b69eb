#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "graph/network.h"

namespace plumb {

/// Writes a `.plumb` file atomically, straight from the constants' memory. Equal networks give equal bytes.
void write_artifact(std::span<const Network> networks, const std::string& path);

/// The bytes that `write_artifact` writes.
std::vector<std::byte> artifact_bytes(std::span<const Network> networks);

}  // namespace plumb
