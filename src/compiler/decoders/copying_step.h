#pragma once

#include "compiler/decoders/interface.h"
#include "runtime/graph/decoder.h"

namespace plumb::decoders {

/// The model as it is, behind the inputs of a `Decoder`: its past is among the states. The step gives the logits of all
/// its tokens, whatever the rows.
Decoder copying_decoder(const Network& network, const Interface& interface);

/// The step, with only the logits of its rows. They are picked before the last product.
Graph with_rows_picked(const Graph& step);

/// Folds constants, shares equal nodes and drops dead code.
GraphPtr tidied(const Graph& graph);

}  // namespace plumb::decoders
