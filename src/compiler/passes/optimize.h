#pragma once

#include "runtime/graph/graph.h"

namespace plumb {

/// Folds constants, removes dead code and fuses patterns, in subgraphs too. It keeps the source's layout.
Graph simplify(const Graph& graph);

/// Makes convolutions and pooling channels-last, and sinks the Transposes that this adds until they cancel.
Graph to_channels_last(const Graph& graph);
/// The same towards ONNX's layout. A graph without channels-last layers stays as it is.
Graph to_channels_first(const Graph& graph);

/// Stores the weights of convolutions and matrix products as the panels that the CPU kernels read.
Graph pack_weights(const Graph& graph);

/// Gives a `WeightFormat` to the large matrices that 16 bits hold exactly, and to the tables that are also a matrix of
/// a product. Equal weights then share their storage.
Graph share_weights(const Graph& graph);

/// All the passes, in order. Inputs and outputs keep their positions, types and meaning.
Graph optimize(const Graph& graph);

}  // namespace plumb
