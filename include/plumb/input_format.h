#pragma once

#include <cstdint>
#include <vector>

namespace plumb {

/// Bytes of shape [N, H, W, C], where C is 2 for YUYV. NV12, NV21 and I420 are [N, H * 3 / 2, W]: the luma, and then
/// the chroma. YUV is BT.601 in full range, except in the `Video` formats, whose luma runs from 16 to 235.
enum class PixelFormat {
  Rgb8,
  Bgr8,
  Gray8,
  Nv12,
  Nv12Video,
  Yuv444,
  Unchanged,
  Rgba8,
  Bgra8,
  Nv21,
  Nv21Video,
  I420,
  I420Video,
  Yuyv,
  YuyvVideo,
};

/// The channels that the source model takes, if it takes three.
enum class ChannelOrder { Rgb, Bgr, Yuv };

/// How a frame of another size becomes the model's input. `Letterbox` pads and `Crop` cuts, evenly on both sides.
enum class Resizing { None, Stretch, Letterbox, Crop };

/// Preprocessing inside the model: colour conversion, resizing, then (pixel - mean) / deviation on values from 0 to
/// 255.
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
  /// Any but `None` adds the output NAME_to_frame, float32 (scale x, scale y, offset x, offset y). A point of the
  /// source model's input lies in the frame at point * scale + offset.
  Resizing resize = Resizing::None;
  /// For `resize`. With 0 for both, the model takes frames of any size.
  int64_t frame_width = 0;
  int64_t frame_height = 0;
  /// The grey of a letterbox's bars, from 0 to 255.
  double pad_value = 114;
  /// For NV12 and NV21, the inputs are NAME_y [N, H, W, 1] and NAME_uv or NAME_vu [N, H / 2, W / 2, 2]. I420 has NAME_u
  /// and NAME_v. The luma takes the input's position, and the chroma comes after all other inputs.
  bool separate_planes = false;
};

}  // namespace plumb
