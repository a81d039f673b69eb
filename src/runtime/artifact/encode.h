#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/artifact/constant_pool.h"
#include "runtime/graph/network.h"

namespace plumb::artifact {

/// The networks as the FlatBuffer of schema.fbs. Their constants are added to `constants`.
std::vector<std::byte> encode_graph_section(std::span<const Network> networks, ConstantPool& constants);

}  // namespace plumb::artifact
