#pragma once

#include <string_view>

#include "plumb/tensor.h"

namespace plumb {

bool is_netpbm(std::string_view file);

/// PBM, PGM or PPM, as bytes or as text. Gives [height, width, 1 or 3] over the whole range of uint8 or uint16.
/// stb's reader would ignore the file's largest value, swap the bytes of 16 bits, and accept a truncated file.
Tensor decode_netpbm(std::string_view file);

}  // namespace plumb
