#pragma once

// Replaces a test program's operator new, to count allocations and to make them fail. Only one file of a program may
// include it.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "support/allocation_count.h"

namespace {

std::atomic<int64_t> failing_allocation = -1;

void* try_allocate(size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) noexcept {
  if (allocations++ == failing_allocation) return nullptr;
  const size_t multiple = std::max(static_cast<size_t>(alignment), sizeof(void*));
#ifdef _WIN32
  return _aligned_malloc(std::max<size_t>(bytes, 1), multiple);
#else
  void* memory = nullptr;
  return posix_memalign(&memory, multiple, std::max<size_t>(bytes, 1)) == 0 ? memory : nullptr;
#endif
}

void release(void* memory) noexcept {
#ifdef _WIN32
  _aligned_free(memory);
#else
  std::free(memory);
#endif
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

void* operator new(size_t bytes) { return or_throw(try_allocate(bytes)); }
void* operator new(size_t bytes, std::align_val_t alignment) { return or_throw(try_allocate(bytes, alignment)); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return try_allocate(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return try_allocate(bytes, alignment);
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { release(memory); }
