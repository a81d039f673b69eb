#pragma once

#include <map>
#include <string>

#include "plumb/signature.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Inside a model that Plumb quantised, int8 values stand for float tensors of the source. This gives their scales, by
/// the source's names.
std::map<std::string, Quantization> tensor_scales(const Network& network);

}  // namespace plumb
