#pragma once

#include "plumb/tensor.h"
#include "runtime/backends/cpu/kernels/kernels.h"

namespace plumb::cpu {

/// As `convert_elements`, in vectors between the types that models mix most, as far as `kernels` allow.
void convert_run(const Kernels& kernels, DType from, const void* source, DType to, void* destination,
                 int64_t count) noexcept;

}  // namespace plumb::cpu
