#pragma once

// An operator's attributes as stored in a node. Only their names and kinds are known here, never the operator.

#include <functional>

#include "runtime/artifact/copier.h"
#include "runtime/artifact/schema_generated.h"
#include "runtime/graph/op.h"

namespace plumb::artifact {

using Attributes = flatbuffers::Vector<flatbuffers::Offset<stored::Attribute>>;
using SubgraphEncoder = std::function<flatbuffers::Offset<stored::Graph>(const Graph&)>;
using SubgraphDecoder = std::function<GraphPtr(const stored::Graph&)>;

flatbuffers::Offset<Attributes> encode_attributes(const Op& op, flatbuffers::FlatBufferBuilder& builder,
                                                  const SubgraphEncoder& encode_subgraph);

/// `defaults` with the stored attributes filled in. One that the operator does not have is an error.
Op decode_attributes(const Op& defaults, const Attributes& attributes, Copier& copy,
                     const SubgraphDecoder& decode_subgraph);

}  // namespace plumb::artifact
