#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "artifact/constant_pool.h"
#include "graph/network.h"

namespace plumb::artifact {

/// The networks as the FlatBuffer of schema.fbs. Their constants are added to `constants`.
std::vector<std::byte> encode_graph_section(std::span<const Network> networks, ConstantPool& constants);

}  // namespace plumb::artifact
