#pragma once

#include <cstdint>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

/// Converts `count` elements. Floats round to the nearest, and to integers toward zero; integers wrap; NaN becomes
/// the integer 0; anything but zero is true.
void convert_elements(DType from, const void* source, DType to, void* destination, int64_t count) noexcept;

/// `tensor` in another type, by the rules of `convert_elements`. Shares the elements if the type already fits.
Tensor convert(const Tensor& tensor, DType to);

std::vector<double> to_doubles(const Tensor& tensor);
std::vector<int64_t> to_ints(const Tensor& tensor);

}  // namespace plumb
