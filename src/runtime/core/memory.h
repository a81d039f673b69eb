#pragma once

#include <cstddef>
#include <memory>

namespace plumb {

/// A cache line, and the widest vector.
constexpr size_t memory_alignment = 64;

/// Uninitialised, aligned memory. Throws `LimitExceeded` when the machine has too little.
std::shared_ptr<std::byte> allocate(size_t bytes);

}  // namespace plumb
