#include "cpu_harness.h"
#include "runtime/graph/interpreter.h"
#include "support/random_frame.h"

namespace plumb::test {
namespace {

TEST(Frames, AreSampledAsByTheReference) {
  for (int seed = 0; seed < 80; ++seed) {
    IntegerCase test(seed);
    add_random_frame(test);
    const std::vector<Tensor> expected = interpret(test.graph, test.inputs);
    const int threads = seed % 3 + 1;
    ASSERT_TRUE(cpu_matches(test.graph, test.inputs, expected, *runnable_kernels()[0], threads, 1e-5));
    EXPECT_EQ(kernels_used(test.graph, test.inputs), std::vector<std::string>{"frame"});
    EXPECT_EQ(warm_allocations(test.graph, test.inputs, threads), 0);
  }
}

}  // namespace
}  // namespace plumb::test
