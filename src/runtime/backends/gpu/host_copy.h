#pragma once

#include "runtime/plan/view.h"

namespace plumb::gpu {

/// How the device keeps inputs, outputs and constants of a type. Narrow integers take a word each.
DType device_type(DType dtype);

/// Converts elements that the device has written. It reads them in bulk, since the host may not cache that memory.
void convert_from_device(const std::byte* source, DType to, std::byte* target, int64_t count);
void convert_for_device(DType from, const std::byte* source, std::byte* target, int64_t count);

/// Copies between two views of one type and shape in host memory. Their offsets count from the given addresses.
void copy_on_host(const std::byte* source, const View& from, std::byte* target, const View& to);

}  // namespace plumb::gpu
