#pragma once

#include "compiler/quantize/statistics.h"

namespace plumb::quantize {

struct QuantizedWeights {
  Tensor quantized;  ///< int8, symmetric.
  Tensor scales;     ///< One for each index of `axis`.
  int64_t axis = 0;
  Tensor bias;  ///< int32.
  Tensor bias_scales;
};

/// What bounds the integer weights besides their type: that AVX2 sums pairs of products in 16 bits, or that products
/// with int16 inputs are summed in 32.
enum class WeightLimit { Pairs, Int16Sums };

/// The bias also takes off the mean error that rounding the weights causes on inputs like those in `input`.
QuantizedWeights quantize_weights(const WeightedLayer& layer, float input_scale, const ChannelStatistics& input,
                                  bool corrects_bias, WeightLimit limit);

}  // namespace plumb::quantize
