#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "plumb/input_format.h"
#include "plumb/signature.h"

namespace plumb {

enum class RawLayout { Nchw, Nhwc };

/// value = (pixel - mean) / deviation, on pixels from 0 to 255.
struct ImageOptions {
  /// None, one for all channels, or one for each in the order that the model takes them.
  std::vector<double> mean;
  std::vector<double> deviation;
  bool bgr = false;
  /// A picture of another size is stretched, unless this says otherwise.
  Resizing resize = Resizing::None;
  double pad_value = InputFormat().pad_value;
  /// How raw files hold an image. Without it they are in the input's own order.
  std::optional<RawLayout> raw_layout;
  /// The 8-bit inputs were float before Plumb quantised them, so their values are no pixels.
  bool inputs_were_float = false;

  bool normalizes() const { return !mean.empty() || !deviation.empty(); }
};

/// A picture as a value for `input`, whose shape decides the layout, the channels and the size. A free height or
/// width is the image's own, and a batch holds copies.
Tensor read_image_input(std::span<const std::byte> bytes, const TensorInfo& input, const ImageOptions& options);

/// `raw` has the input's shape, but its elements are in the order of `layout`. Returns them in the input's order.
Tensor in_input_layout(const Tensor& raw, int channel_axis, RawLayout layout);

}  // namespace plumb
