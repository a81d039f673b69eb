#include "runtime/artifact/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/core/format.h"

namespace plumb {

uint64_t hash_bytes(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t hash_pieces(std::span<const std::span<const std::byte>> pieces) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const std::span<const std::byte> piece : pieces) XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

uint64_t hash_while_filling(std::span<std::byte> bytes, const std::function<void(std::span<std::byte>)>& fill) {
  constexpr size_t piece_bytes = 128 << 10;
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (size_t done = 0; done < bytes.size(); done += piece_bytes) {
    const std::span<std::byte> piece = bytes.subspan(done, std::min(piece_bytes, bytes.size() - done));
    fill(piece);
    XXH3_64bits_update(&state, piece.data(), piece.size());
  }
  return XXH3_64bits_digest(&state);
}

std::string fingerprint(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return format("xxh3-128:{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace plumb
