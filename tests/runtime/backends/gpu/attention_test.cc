#include "gpu_fixture.h"
#include "support/integer_case.h"

namespace plumb::test {

TEST_P(Gpu, AttentionInOnePassMatchesTheReference) {
  for (uint64_t seed = 0; seed < seeds(16); ++seed) {
    IntegerCase test(seed);
    const int64_t heads = test.pick(1, 3);
    const int64_t queries = test.among({16, 17, 50});
    const int64_t keys = test.among({1, 5, 64, 65, 150});
    const int64_t depth = test.among({4, 20, 64});
    const auto any = [&](const Shape& shape) {
      return test.input(random_tensor(test.rng, shape, DType::Float32, -2, 2));
    };
    const auto by_head = [&](int64_t images, int64_t rows, int64_t columns) {
      return test.one_in(2) ? any({images, heads, rows, columns})
                            : test.builder.transpose(any({images, rows, heads, columns}), {0, 2, 1, 3});
    };
    ValueIds operands = {by_head(2, queries, depth), by_head(test.pick(1, 2), keys, depth),
                         test.one_in(4) ? any({keys, 8}) : by_head(2, keys, test.among({4, 32, 64}))};
    if (seed % 2 == 1) {
      Tensor mask = random_tensor(test.rng, test.one_in(2) ? Shape{2, 1, 1, keys} : Shape{queries, keys});
      // The first line hides a whole turn of keys, or all of them.
      std::fill_n(mask.values<float>().begin(), std::min<int64_t>(keys, 70), test.one_in(2) ? -INFINITY : -3.4e38F);
      operands.push_back(test.input(mask));
    }
    if (seed % 4 == 2) test.inputs[seed / 4 % 3].values<float>()[1] = NAN;
    test.graph.add_output(test.builder.add(Attention{0.7}, operands));
    pose_.facts.name = "any";
    pose_.kernels.clear();
    const bool in_halves = seed % 5 == 4;
    EXPECT_TRUE(matches_reference(test.graph, test.inputs, in_halves ? 5e-3 : 2e-5,
                                  {.half_storage = in_halves, .poison = true}))
        << seed;
    EXPECT_TRUE(pose_.kernels.contains("attention")) << seed;
  }
}

}  // namespace plumb::test
