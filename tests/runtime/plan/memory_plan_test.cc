#include "runtime/plan/memory_plan.h"

#include "runtime/core/limits.h"
#include "runtime/core/shape.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

constexpr int steps = 30;

std::vector<Lifetime> random_blocks(Rng& rng) {
  std::vector<Lifetime> blocks(random_int(rng, 0, 60));
  for (Lifetime& block : blocks) {
    block.bytes = random_int(rng, 0, 5) == 0 ? 0 : random_int(rng, 1, 1 << random_int(rng, 1, 14));
    block.first = static_cast<int>(random_int(rng, 0, steps - 1));
    block.last = static_cast<int>(random_int(rng, block.first, std::min(block.first + 8, steps - 1)));
  }
  return blocks;
}

TEST(MemoryPlan, BlocksInUseTogetherAreAlignedApartAndInside) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Rng rng(seed);
    const std::vector<Lifetime> blocks = random_blocks(rng);
    const size_t alignment = size_t{1} << random_int(rng, 0, 7);
    const MemoryPlan plan = plan_memory(blocks, alignment);
    ASSERT_EQ(plan.offsets.size(), blocks.size());
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(plan.offsets[i] % alignment, 0) << "seed " << seed;
      ASSERT_LE(plan.offsets[i] + blocks[i].bytes, plan.bytes) << "seed " << seed;
      for (size_t j = 0; j < i; ++j) {
        const bool together = blocks[i].first <= blocks[j].last && blocks[j].first <= blocks[i].last;
        const size_t start = std::max(plan.offsets[i], plan.offsets[j]);
        const size_t end = std::min(plan.offsets[i] + blocks[i].bytes, plan.offsets[j] + blocks[j].bytes);
        ASSERT_FALSE(together && start < end) << "blocks " << i << " and " << j << " of seed " << seed;
      }
    }
  }
}

TEST(MemoryPlan, StaysWithinTwiceWhatIsInUseAtOnce) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Rng rng(seed);
    const std::vector<Lifetime> blocks = random_blocks(rng);
    std::vector<size_t> in_use(steps);
    for (const Lifetime& block : blocks) {
      for (int step = block.first; step <= block.last; ++step) in_use[step] += block.bytes;
    }
    EXPECT_LE(plan_memory(blocks, 1).bytes, 2 * *std::max_element(in_use.begin(), in_use.end())) << "seed " << seed;
  }
}

TEST(MemoryPlan, AChainNeedsTwoBlocks) {
  std::vector<Lifetime> chain(1000);
  for (int i = 0; i < std::ssize(chain); ++i) chain[i] = {1000, i, i + 1};
  EXPECT_EQ(plan_memory(chain, 64).bytes, 2048);
}

TEST(MemoryPlan, NeighbouringGapsMerge) {
  const std::vector<Lifetime> blocks = {{64, 0, 0}, {64, 0, 2}, {64, 0, 1}, {64, 0, 3}, {192, 3, 3}};
  EXPECT_EQ(plan_memory(blocks, 64).bytes, 256);
}

TEST(MemoryPlan, TheLimitCountsOnlyWhatIsInUseTogether) {
  constexpr size_t most = limits::memory_bytes;
  const std::vector<Lifetime> in_turn = {{most, 0, 0}, {most, 1, 1}};
  const std::vector<Lifetime> together = {{most, 0, 1}, {1, 1, 1}};
  EXPECT_EQ(plan_memory(in_turn, 64).bytes, most);
  EXPECT_TRUE(fails_with([&] { plan_memory(together, 64); }, "use smaller inputs"));
}

}  // namespace
}  // namespace plumb::test
