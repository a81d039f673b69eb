#pragma once

#include <memory>
#include <string>

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/plan/backend.h"

namespace plumb::cpu {

/// The best kernels that this machine can run, up to the instruction set `cap` if that is not empty.
const Kernels& select_kernels(const std::string& cap);

std::unique_ptr<Backend> make_backend(const Kernels& kernels, int threads, bool in_fp16 = false);

}  // namespace plumb::cpu
