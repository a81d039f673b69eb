#pragma once

#include <cstddef>
#include <string_view>

#include "plumb/tensor.h"

namespace plumb {

/// Reads an unsigned integer of an image file's header, or 0 past the end.
size_t read_integer(std::string_view bytes, size_t at, size_t width, bool big_endian);

/// From 1 (upright) to 8, as the Exif tag of a JPEG, PNG or WebP file says. Cameras store the sensor's rows and leave
/// the turning to the viewer.
size_t exif_orientation(std::string_view file);
/// `image` is [height, width, channels].
Tensor turn_upright(const Tensor& image, size_t orientation);

}  // namespace plumb
