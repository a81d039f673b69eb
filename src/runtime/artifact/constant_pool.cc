#include "runtime/artifact/constant_pool.h"

#include <cstring>

#include "runtime/artifact/hash.h"
#include "runtime/core/limits.h"

namespace plumb::artifact {
namespace {

/// Shape rules read constants up to this size, Pad's being the largest. Kept with the graph, they are under its hash,
/// and opening a file reads no weights.
constexpr size_t small_bytes = 2 * sizeof(int64_t) * limits::rank;

bool same_bytes(Bytes a, Bytes b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

}  // namespace

uint32_t ConstantPool::add(const ConstantPtr& constant) {
  const Bytes bytes = stored_bytes(*constant);
  const uint64_t hash = hash_bytes(bytes);
  Entry entry{constant, std::nullopt};
  for (auto [found, end] = indices_by_hash_.equal_range(hash); found != end; ++found) {
    const Entry& known = entries_[found->second];
    if (!same_bytes(bytes, stored_bytes(*known.constant))) continue;
    if (known.constant->type() == constant->type() && known.constant->packing() == constant->packing() &&
        (constant->format() == nullptr || *known.constant->format() == *constant->format())) {
      return found->second;
    }
    if (known.offset) entry.offset = known.offset;
  }
  const bool is_small = constant->packing() == Packing::Plain && bytes.size() <= small_bytes;
  if (!entry.offset && !is_small) entry.offset = append_weights(bytes);
  const auto index = static_cast<uint32_t>(entries_.size());
  entries_.push_back(std::move(entry));
  indices_by_hash_.emplace(hash, index);
  return index;
}

uint64_t ConstantPool::append_weights(Bytes bytes) {
  const uint64_t offset = weights_size_;
  weights_size_ += weights_.emplace_back(bytes).size();
  weights_size_ += weights_.emplace_back(padding_after(weights_size_)).size();
  return offset;
}

}  // namespace plumb::artifact
