#pragma once

#include <cstddef>

#include "runtime/backends/cpu/kernels/kernels.h"

namespace plumb::cpu {

/// From one row and from one column to the next, in elements.
struct Steps {
  int64_t row = 0;
  int64_t column = 1;
};

/// Copies elements of 1, 2, 4 or 8 bytes between two matrices that share none. It touches nothing between the elements.
void copy_matrix(const Kernels& kernels, size_t element_size, const void* source, Steps from, void* destination,
                 Steps to, Extent extent) noexcept;

}  // namespace plumb::cpu
