#pragma once

#include <cstdint>

// How much of each cache a step plans to fill, in floats. They are half of the smallest caches in current application
// cores (32 KiB and 512 KiB), and speed changes little within a factor of two of them.
namespace plumb::cpu {

constexpr int64_t first_level_floats = 4096;
constexpr int64_t second_level_floats = 65536;

}  // namespace plumb::cpu
