#include "runtime/plan/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb {
namespace {

/// Best fit over the gaps of a growing address range.
class AddressSpace {
 public:
  size_t size() const { return size_; }

  size_t take(size_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [length, offset] = *fit;
      remove_gap(offset, length);
      if (length > bytes) add_gap(offset + bytes, length - bytes);
      return offset;
    }
    size_t offset = size_;
    if (!by_offset_.empty()) {
      const auto [last_offset, last_length] = *by_offset_.rbegin();
      if (last_offset + last_length == size_) {
        offset = last_offset;
        remove_gap(last_offset, last_length);
      }
    }
    size_ = offset + bytes;
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      remove_gap(next->first, next->second);
    }
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      const auto [start, length] = *--before;
      if (start + length == offset) {
        remove_gap(start, length);
        offset = start;
        bytes += length;
      }
    }
    add_gap(offset, bytes);
  }

 private:
  void add_gap(size_t offset, size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void remove_gap(size_t offset, size_t bytes) {
    by_offset_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  std::map<size_t, size_t> by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t size_ = 0;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> blocks, size_t alignment) {
  const auto padded = [&](size_t block) { return (blocks[block].bytes + alignment - 1) / alignment * alignment; };
  std::vector<size_t> by_birth(blocks.size());
  std::iota(by_birth.begin(), by_birth.end(), 0);
  std::erase_if(by_birth, [&](size_t block) { return blocks[block].bytes == 0; });
  std::vector<size_t> by_death = by_birth;
  std::stable_sort(by_birth.begin(), by_birth.end(),
                   [&](size_t a, size_t b) { return blocks[a].first < blocks[b].first; });
  std::stable_sort(by_death.begin(), by_death.end(),
                   [&](size_t a, size_t b) { return blocks[a].last < blocks[b].last; });

  MemoryPlan plan{std::vector<size_t>(blocks.size())};
  AddressSpace space;
  auto dying = by_death.begin();
  for (const size_t block : by_birth) {
    for (; blocks[*dying].last < blocks[block].first; ++dying) space.give_back(plan.offsets[*dying], padded(*dying));
    plan.offsets[block] = space.take(padded(block));
    if (space.size() > static_cast<size_t>(limits::memory_bytes)) {
      fail(ErrorCode::LimitExceeded,
           "the plan needs more than the limit of {} GiB of working memory; use smaller inputs",
           limits::memory_bytes >> 30);
    }
  }
  plan.bytes = space.size();
  return plan;
}

}  // namespace plumb
