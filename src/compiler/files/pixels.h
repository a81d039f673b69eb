#pragma once

#include "plumb/tensor.h"

// What the decoders of pictures share.
namespace plumb {

[[noreturn]] void refuse_damaged_picture(std::string_view reason);
void check_pixel_count(int64_t width, int64_t height);

/// From uint8 or uint16 [height, width, channels] of grey or RGB, each perhaps with alpha, to 1, 3 or 4 channels.
Tensor with_channels(const Tensor& pixels, int channels);

}  // namespace plumb
