#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "plumb/signature.h"

namespace plumb {

/// value = (pixel - mean) / deviation, on pixels from 0 to 255.
struct ImageOptions {
  /// None, one for all channels, or one for each in the order that the model takes them.
  std::vector<double> mean;
  std::vector<double> deviation;
  bool bgr = false;
  /// Inputs that take a camera's YUV bytes, which a picture's pixels must not pass for.
  std::vector<std::string> yuv_inputs;

  bool normalizes() const { return !mean.empty() || !deviation.empty(); }
};

/// A PNG or JPEG as a value for `input`, whose shape decides the layout, the channels and the size. A free height or
/// width is the image's own, and a batch holds copies.
Tensor read_image_input(std::span<const std::byte> bytes, const TensorInfo& input, const ImageOptions& options);

}  // namespace plumb
