#pragma once

#include <string>
#include <vector>

#include "runtime/artifact/container.h"
#include "runtime/graph/network.h"
#include "runtime/platform/mapped_file.h"

namespace plumb::artifact {

/// Checks that a graph section is a sound FlatBuffer, and returns the names of its models.
std::vector<std::string> verify_graph_section(Bytes section);

/// Rebuilds one model of a verified section through the shape rules. Its large constants lie in `weights`, unread.
Network decode_network(Bytes section, size_t index, const SharedBytes& weights);

}  // namespace plumb::artifact
