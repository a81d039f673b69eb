#pragma once

#include "runtime/plan/view.h"

namespace plumb::gpu {

/// How the device keeps a type at full precision. It has no access narrower than a word, except to halves.
DType device_type(DType dtype);

/// Copies between two views of one type and shape in host memory. Their offsets count from the given addresses.
void copy_on_host(const std::byte* source, const View& from, std::byte* target, const View& to);

}  // namespace plumb::gpu
