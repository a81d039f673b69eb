#pragma once

#include "runtime/backends/cpu/lowering.h"

namespace plumb::cpu {

/// A convolution of planes, in which each line of the result is a weighted sum of shifted lines of the input. Vectors
/// then run along the lines, where the other kernels need enough channels to fill them.
struct LineBlends {
  View out;  ///< [images, channels, spatial...]
  /// Where the taps of each result count from. It has the result's shape, but may split the channels into two axes.
  View origins;
  Ints tap_offsets;
  Ref weights;
  Ints weight_offsets;          ///< For each tap, in the first channel.
  int64_t channel_weights = 0;  ///< From one channel's weights to the next one's.
  Ref bias;
  Activation activation;
};

[[gnu::cold]] void emit_line_blends(Lowering& plan, LineBlends blends);

/// A channels-first image with contiguous lines, among zeros that fill the rest of `shape`.
[[gnu::cold]] View padded_planes(Lowering& plan, const View& image, const Shape& shape, const Ints& before);

}  // namespace plumb::cpu
