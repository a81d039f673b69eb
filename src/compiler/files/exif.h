#pragma once

#include <cstddef>
#include <string_view>

#include "plumb/tensor.h"

namespace plumb {

/// Reads an unsigned integer of an image file's header, or 0 past the end.
size_t read_integer(std::string_view bytes, size_t at, size_t width, bool big_endian);

/// `image`, which is [height, width, channels], turned as the Exif tag of its JPEG, PNG or WebP `file` says. Cameras
/// store the sensor's rows and leave the turning to the viewer.
Tensor turn_upright(const Tensor& image, std::string_view file);

}  // namespace plumb
