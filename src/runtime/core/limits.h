#pragma once

#include <cstdint>

/// Bounds that keep a damaged or absurd model from exhausting the machine. Each is far above what real models need.
namespace plumb::limits {

constexpr int rank = 16;
constexpr int64_t file_bytes = int64_t{16} << 30;
/// For one tensor, and for all the working memory of one plan.
constexpr int64_t memory_bytes = int64_t{16} << 30;
/// Subgraphs within subgraphs, and functions that call functions.
constexpr int nesting = 32;
constexpr int64_t nodes = 1'000'000;

}  // namespace plumb::limits
