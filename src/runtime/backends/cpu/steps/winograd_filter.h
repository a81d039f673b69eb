#pragma once

#include "runtime/backends/cpu/steps/image.h"

// Winograd's algorithm mixes all the pixels of a tile, so each output carries the rounding errors of pixels outside its
// window. This decides, when planning, which convolutions can bear that.
namespace plumb::cpu {

/// Whether the filter is a constant of the kind that training gives: in every output, weights of both signs on all
/// taps and inputs, which are not short binary fractions. Any other filter promises an exact value, a sign, or that
/// some pixels are ignored.
bool filter_suits_winograd(const Lowering& plan, const ImageNode& conv);

/// How strongly such a filter weighs each input channel, from 0 to 1.
Ref channel_gains(Lowering& plan, const ImageNode& conv);

/// Whether the padding along an axis lets an output see only one side of its pixel, such as the past.
inline bool is_causal(const WindowAxis& axis) {
  return std::max(axis.pad_begin, axis.pad_end) >= (axis.kernel - 1) * axis.dilation;
}

}  // namespace plumb::cpu
