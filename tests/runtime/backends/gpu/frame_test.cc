#include "gpu_fixture.h"
#include "support/random_frame.h"

namespace plumb::test {

TEST_P(Gpu, FramesAreSampledAsByTheReference) {
  for (uint64_t seed = 0; seed < seeds(20); ++seed) {
    IntegerCase test(seed);
    add_random_frame(test);
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, 1e-5)) << seed;
  }
}

}  // namespace plumb::test
