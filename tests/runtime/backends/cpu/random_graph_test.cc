#include "support/random_graph.h"

#include <cstdlib>

#include "compiler/passes/optimize.h"
#include "cpu_harness.h"

namespace plumb::test {
namespace {

/// PLUMB_TEST_SEEDS multiplies the number of cases, for a longer hunt.
uint64_t seeds(uint64_t usual) {
  const char* factor = std::getenv("PLUMB_TEST_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return usual * (factor != nullptr ? std::strtoull(factor, nullptr, 10) : 1);
}

}  // namespace

TEST(CpuRandomGraphs, OptimisedGraphsMatchTheReferenceOnEveryInstructionSet) {
  for (uint64_t seed = 0; seed < seeds(300); ++seed) {
    const RandomCase test = random_case(seed, {.unknown_extents = seed % 4 == 0});
    const Graph optimised = optimize(*test.graph);
    for (const cpu::Kernels* kernels : runnable_kernels()) {
      ASSERT_TRUE(cpu_matches(optimised, test.inputs, test.expected, *kernels, 1)) << "seed " << seed;
    }
  }
}

TEST(CpuRandomGraphs, SourceGraphsMatchTheReference) {
  for (uint64_t seed = 1'000'000; seed < 1'000'000 + seeds(300); ++seed) {
    const RandomCase test = random_case(seed);
    ASSERT_TRUE(cpu_matches(*test.graph, test.inputs, test.expected, *runnable_kernels().front(), 1))
        << "seed " << seed;
  }
}

TEST(CpuRandomGraphs, LargeGraphsMatchTheReferenceOnSeveralThreads) {
  for (uint64_t seed = 2'000'000; seed < 2'000'000 + seeds(40); ++seed) {
    const RandomCase test = random_case(seed, {.blocks = 4, .elements = 60'000});
    const int threads = 2 + static_cast<int>(seed % 4);
    ASSERT_TRUE(cpu_matches(optimize(*test.graph), test.inputs, test.expected, *runnable_kernels().front(), threads))
        << "seed " << seed;
  }
}

}  // namespace plumb::test
