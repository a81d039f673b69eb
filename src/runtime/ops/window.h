#pragma once

#include <vector>

#include "runtime/graph/op.h"

namespace plumb {

/// Which axis of an image-like tensor holds the channels: [N, C, spatial...] or [N, spatial..., C].
enum class Layout { ChannelsFirst, ChannelsLast };
std::span<const std::string_view> enum_names(Layout);

/// The Same modes pad so that output = ceil(input / stride), with an odd pixel at the end (Upper) or start (Lower).
enum class Padding { Explicit, SameUpper, SameLower };
std::span<const std::string_view> enum_names(Padding);

/// A window along one spatial axis, with everything decided. Output `o` and tap `t` meet at input
/// `o * stride + t * dilation - pad_begin`; for a transposed convolution, input and output trade places.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};

/// How a kernel slides over the spatial axes. Each list has one entry per spatial axis.
struct Window {
  Ints strides;
  Ints dilations;
  Ints pads_begin;
  Ints pads_end;
  Padding padding = Padding::Explicit;
  /// Counts a last window that hangs over the padded end, if it starts inside the input or the leading padding.
  bool ceil_mode = false;

  /// Stride 1, no dilation and no padding.
  static Window dense(int spatial_rank);

  int spatial_rank() const { return static_cast<int>(strides.size()); }
  void fields(FieldVisitor& visit);
  /// An unknown input or kernel extent gives an unknown output. Throws if the window is malformed.
  std::vector<WindowAxis> resolve(const Shape& spatial, const Shape& kernel) const;
};

/// The extents between the batch and the channels, or after both.
Shape spatial_extents(const Shape& shape, Layout layout);
inline int channel_axis(int rank, Layout layout) { return layout == Layout::ChannelsFirst ? 1 : rank - 1; }

}  // namespace plumb
