#pragma once

// The text of MNN's `Tensor::print`.

#include <cstddef>
#include <span>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

bool is_mnn_print(std::span<const std::byte> bytes);
/// Every tensor of a log, as float64 or int64. Other lines may lie between them.
std::vector<Tensor> read_mnn_print(std::span<const std::byte> bytes);

}  // namespace plumb
