#pragma once

#include "compiler/quantize/qdq.h"

namespace plumb::quantize {

enum class LayerPrecision { Int8, Int16, Float };

/// A layer's time with its activation, in multiply-adds of float32. The figures lie between those of AVX2, VNNI and
/// Arm's dot product, so that no choice depends on the machine that compiles. With `is_chained`, an int8 layer reads
/// and gives int8.
double layer_cost(const Calibrated& model, const WeightedLayer& layer, LayerPrecision precision,
                  bool is_chained = false);

/// Of all the layers in float, over their time in `choice`.
double modelled_speedup(const Calibrated& model, const Choice& choice);

}  // namespace plumb::quantize
