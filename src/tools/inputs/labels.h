#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace plumb {

/// The right class of each sample, counted from 0. The file holds integers in the samples' order (`.npy`, `.npz` or
/// text), or for a folder, lines of "FILE CLASS" in any order.
std::vector<int64_t> read_labels(const std::string& path, int64_t samples, const std::vector<std::string>& files);

}  // namespace plumb
