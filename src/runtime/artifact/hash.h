#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace plumb {

/// XXH3's 64-bit hash, with the seed 0.
uint64_t hash_bytes(std::span<const std::byte> bytes);
/// `hash_bytes` of the pieces laid end to end.
uint64_t hash_pieces(std::span<const std::span<const std::byte>> pieces);
/// `hash_bytes` of memory that is being filled. `fill` is asked for a piece at a time, which is hashed while the cache
/// still holds it.
uint64_t hash_while_filling(std::span<std::byte> bytes, const std::function<void(std::span<std::byte>)>& fill);
/// "xxh3-128:" and the digits that `xxh128sum` prints.
std::string fingerprint(std::span<const std::byte> bytes);

}  // namespace plumb
