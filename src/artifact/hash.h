#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace plumb {

/// XXH3's 64-bit hash, with the seed 0.
uint64_t hash_bytes(std::span<const std::byte> bytes);
/// `hash_bytes` of the pieces laid end to end.
uint64_t hash_pieces(std::span<const std::span<const std::byte>> pieces);
/// "xxh3-128:" and the digits that `xxh128sum` prints.
std::string fingerprint(std::span<const std::byte> bytes);

}  // namespace plumb
