#pragma once

#include "compiler/importers/onnx/proto.h"

namespace plumb::onnx {

/// Puts the nodes in an order in which they can run, which is the file's own if that works, and finds the graph's
/// free names. Subgraphs must be done first. Throws for a cycle or a name that is defined twice.
void sort_nodes(GraphProto& graph);

}  // namespace plumb::onnx
