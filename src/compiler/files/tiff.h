#pragma once

#include <string_view>

#include "plumb/tensor.h"

namespace plumb {

bool is_tiff(std::string_view file);

/// The first picture of a TIFF file, upright, as uint8 or uint16 [height, width, 1 to 4 channels].
Tensor decode_tiff(std::string_view file);

}  // namespace plumb
