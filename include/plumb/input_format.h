#pragma once

#include <vector>

namespace plumb {

/// Bytes of shape [N, H, W, C]. NV12 is [N, H * 3 / 2, W]: the luma rows, then rows of interleaved U and V.
/// YUV is BT.601 in full range, except in `Nv12Video`, whose luma runs from 16 to 235.
enum class PixelFormat { Rgb8, Bgr8, Gray8, Nv12, Nv12Video, Yuv444, Unchanged };

/// The channels that the source model takes, if it takes three.
enum class ChannelOrder { Rgb, Bgr, Yuv };

/// Preprocessing inside the model: colour conversion, then (pixel - mean) / deviation on values from 0 to 255.
struct InputFormat {
  /// `Unchanged` keeps the input's type and shape, and only normalises.
  PixelFormat pixels = PixelFormat::Rgb8;
  /// None, one for all channels, or one for each in the order that the source model takes them. A float input needs
  /// one of the two; a deviation of 1 keeps the pixels as they are.
  std::vector<double> mean;
  std::vector<double> deviation;
  ChannelOrder model_channels = ChannelOrder::Rgb;
  /// The bytes are [N, C, H, W].
  bool planar = false;
};

}  // namespace plumb
