#include "runtime/core/memory.h"

#include <new>

#include "runtime/core/check.h"

namespace plumb {

std::shared_ptr<std::byte> allocate(size_t bytes) {
  static constexpr std::align_val_t alignment{memory_alignment};
  void* memory = ::operator new(bytes == 0 ? 1 : bytes, alignment, std::nothrow);
  if (memory == nullptr) {
    fail(ErrorCode::LimitExceeded, "out of memory while allocating {} MiB; use smaller inputs", bytes >> 20);
  }
  return {static_cast<std::byte*>(memory), [](std::byte* block) { ::operator delete(block, alignment); }};
}

}  // namespace plumb
