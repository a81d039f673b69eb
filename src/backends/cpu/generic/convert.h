#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "plumb/tensor.h"

namespace plumb::cpu {

/// As `convert_elements`, in vectors between the types that models mix most, as far as `kernels` allow.
void convert_run(const Kernels& kernels, DType from, const void* source, DType to, void* destination,
                 int64_t count) noexcept;

}  // namespace plumb::cpu
