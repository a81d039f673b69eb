#pragma once

#include <optional>

#include "compiler/quantize/placement.h"
#include "compiler/quantize/statistics.h"

namespace plumb::quantize {

/// A graph with the same float results, in which the channels of layers' inputs have ranges more alike, and the
/// weights make up for it. The factors go into the layer before where they can. Otherwise they are a multiplication,
/// which is added only where it costs next to nothing: on a tensor that is in float anyway, or before a matrix
/// product. Nothing if no layer gains. `placement` has all the layers in int8.
std::optional<Graph> equalize(const Graph& graph, const std::vector<WeightedLayer>& layers,
                              const Statistics& statistics, const Int8Placement& placement);

/// The constant that `equalize` multiplies a layer's input by, if it has one. Nothing else reads it.
ValueId equalizing_factors(const Graph& graph, ValueId x);

}  // namespace plumb::quantize
