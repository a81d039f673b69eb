#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/artifact/container.h"
#include "runtime/graph/constant.h"

namespace plumb::artifact {

/// Numbers the distinct constants of an artifact, and lays out its weights section without copying them.
class ConstantPool {
 public:
  struct Entry {
    ConstantPtr constant;
    std::optional<uint64_t> offset;  ///< In the weights section; absent if the graph section holds the elements.
  };

  /// The index of this constant, or of an identical one.
  uint32_t add(const ConstantPtr& constant);

  const std::vector<Entry>& entries() const { return entries_; }
  const Pieces& weights() const { return weights_; }

 private:
  uint64_t append_weights(Bytes bytes);

  std::vector<Entry> entries_;
  std::unordered_multimap<uint64_t, uint32_t> indices_by_hash_;
  Pieces weights_;
  uint64_t weights_size_ = 0;
};

inline Bytes stored_bytes(const Constant& constant) {
  return {constant.storage().bytes(), constant.storage().byte_size()};
}

}  // namespace plumb::artifact
