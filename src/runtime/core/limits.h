#pragma once

#include <cstdint>

/// Bounds that keep a damaged or absurd model from exhausting the machine. Each is far above what real models need.
namespace plumb::limits {

constexpr int rank = 16;
/// With 32-bit addresses, two blocks of the limit still add up without overflow.
constexpr int64_t file_bytes = int64_t{sizeof(void*) == 4 ? 1 : 16} << 30;
/// For one tensor, and for all the working memory of one plan.
constexpr int64_t memory_bytes = file_bytes;
/// Subgraphs within subgraphs, and functions that call functions.
constexpr int nesting = 32;
constexpr int64_t nodes = 1'000'000;

}  // namespace plumb::limits
