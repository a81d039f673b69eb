// Random graphs on outliers, NaN holes, silence and masks. The plan check judges each element by its own window.

#include <cstdlib>

#include "compiler/passes/optimize.h"
#include "plan_harness.h"
#include "runtime/session/backends.h"
#include "support/awkward_data.h"
#include "support/random_graph.h"

namespace plumb::test {
namespace {

/// PLUMB_TEST_SEEDS multiplies the number of cases, for a longer hunt.
uint64_t seeds(uint64_t usual) {
  const char* factor = std::getenv("PLUMB_TEST_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return usual * (factor != nullptr ? std::strtoull(factor, nullptr, 10) : 1);
}

void check_cases(const std::string& backend, uint64_t count, const RandomGraphOptions& options) {
  for (uint64_t seed = 0; seed < seeds(count); ++seed) {
    RandomCase sample = random_case(seed / std::size(awkward_kinds), options);
    Rng rng(seed);
    sample.inputs[0] = made_awkward(rng, sample.inputs[0], awkward_kinds[seed % std::size(awkward_kinds)]);
    auto backends = choose_backends({.backends = {backend}, .allow_fallback = false}).backends;
    backends.push_back(std::move(choose_backends({.backends = {"reference"}}).backends.front()));
    const BackendReport report =
        check_against(*sample.graph, sample.inputs, optimize(*sample.graph), std::move(backends));
    const Check* bad = report.first_bad();
    EXPECT_EQ(bad, nullptr) << "seed " << seed << ", " << bad->label.op << " " << bad->label.kernel << " "
                            << bad->label.tensor << ": " << bad->detail;
  }
}

TEST(AwkwardGraphs, HoldOnTheCpu) { check_cases("cpu", 600, {}); }

TEST(AwkwardGraphs, HoldOnTheCpuWithLargeImages) {
  check_cases("cpu", 60, {.family = GraphFamily::Images, .blocks = 3, .elements = 40'000});
}

class AwkwardGraphsOnGpu : public testing::TestWithParam<std::string> {};

TEST_P(AwkwardGraphsOnGpu, Hold) {
  if (choose_backends({.backends = {GetParam(), "reference"}}).backends.size() == 1) GTEST_SKIP() << "no such device";
  check_cases(GetParam(), 24, {});
}

INSTANTIATE_TEST_SUITE_P(Apis, AwkwardGraphsOnGpu, testing::Values("vulkan", "opencl"));

}  // namespace
}  // namespace plumb::test
