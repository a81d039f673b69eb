#pragma once

#include <vector>

#include "runtime/artifact/reader.h"
#include "runtime/artifact/writer.h"

namespace plumb::test {

using FileBytes = std::vector<std::byte>;

inline FileBytes bytes_of(const Network& network) { return artifact_bytes({&network, 1}); }
inline Network network_in(const FileBytes& file) { return ArtifactReader({file, nullptr}).network(""); }

/// Ifs within Ifs, `depth` deep, on (bool, float32[2]). The innermost branch negates.
GraphPtr nested_ifs(int depth);

/// A small network that uses every part of the format.
Network elaborate_network();

}  // namespace plumb::test
