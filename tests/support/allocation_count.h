#pragma once

#include <atomic>
#include <cstdint>

/// It counts in a program of which one file includes counting_new.h.
inline std::atomic<int64_t> allocations = 0;
