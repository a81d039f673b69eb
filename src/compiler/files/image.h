#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "plumb/input_format.h"
#include "plumb/tensor.h"

namespace plumb {

constexpr int64_t image_pixel_limit = int64_t{1} << 28;

constexpr std::string_view picture_formats = "PNG, JPEG, BMP, WebP, TIFF or PPM";

/// Whether the bytes begin as one of `picture_formats` does.
bool looks_like_picture(std::span<const std::byte> bytes);

/// Decodes a picture as [height, width, channels], turned upright by its Exif tag: uint16 for 16 bits, otherwise
/// uint8. `channels` is 1 (grey), 3 (RGB) or 4 (RGBA), whatever the file holds.
Tensor decode_image(std::span<const std::byte> bytes, int channels);

/// Bilinear, with half-pixel centres and no smoothing, as OpenCV's INTER_LINEAR. Gives float32 [height, width,
/// channels], whose first two extents are `sides`. `Resizing::None` stretches.
Tensor resize_image(const Tensor& image, const Shape& sides, Resizing resize, double pad_value);

}  // namespace plumb
