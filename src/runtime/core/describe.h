#pragma once

#include <span>
#include <string>

#include "plumb/signature.h"

namespace plumb {

/// "float32[batch_size,3,?,?]", or "float32[...]" for an unknown rank.
std::string describe_type(const TensorInfo& info);
/// "'image' float32[1,3,240,320], 'sizes' int64[2]".
std::string describe_tensors(std::span<const TensorInfo> infos);

}  // namespace plumb
