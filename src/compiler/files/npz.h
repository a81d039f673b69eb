#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "compiler/files/array_rows.h"
#include "compiler/files/named_array.h"

namespace plumb {

/// The arrays of a `.npz` archive, in stored order. An entry's name is a tensor's name, never a path.
NamedArrays read_npz(std::span<const std::byte> bytes);
/// The same, to be read bit by bit, so they may outgrow memory.
std::vector<StoredArray> open_npz(const std::string& path);

/// Stores the arrays in order and replaces `path` atomically. Of arrays with one name, the first is kept.
void write_npz(const std::string& path, const NamedArrays& arrays);

}  // namespace plumb
