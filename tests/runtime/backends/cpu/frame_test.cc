#include "runtime/ops/frame.h"

#include "cpu_harness.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"

namespace plumb::test {
namespace {

TEST(Frames, AreSampledAsByTheReference) {
  Rng rng(1);
  const auto number = [&](int64_t least, int64_t most) { return random_int(rng, least, most); };
  const auto reals = [&](int64_t count, double least, double most) {
    const Tensor tensor = random_tensor(rng, {count}, DType::Float64, least, most);
    return std::vector(tensor.values<double>().begin(), tensor.values<double>().end());
  };
  for (int round = 0; round < 80; ++round) {
    const int64_t channels = number(1, 3);
    const SampleFrame op{.height = number(1, 90),
                         .width = number(1, 90),
                         .colours = reals(4 * channels, -0.5, 1.5),
                         .padding = reals(channels, 0, 255),
                         .mean = reals(channels, 0, 255),
                         .deviation = reals(channels, 1, 255),
                         .least_level = number(0, 30)};
    const Shape luma = {number(1, 2), number(1, 70), number(1, 70)};
    const Shape chroma = {luma[0], ceil_div(luma[1], number(1, 2)), ceil_div(luma[2], number(1, 2))};
    const int64_t height = number(1, 120);
    const int64_t width = round % 4 == 0 ? luma[2] : number(1, 120);

    Graph graph;
    Builder builder(graph);
    std::vector<Tensor> inputs;
    ValueIds operands;
    for (const Shape& plane : {luma, chroma, chroma}) {
      inputs.push_back(random_tensor(rng, plane, DType::UInt8, 0, 255));
      operands.push_back(graph.add_input(Type::of(inputs.back())));
    }
    operands.push_back(
        builder.ints({number(1 - height, op.height - 1), number(1 - width, op.width - 1), height, width}));
    const ValueId image = builder.add(op, operands);
    graph.add_output(round % 2 == 0 ? image : builder.transpose(image, {0, 3, 1, 2}));

    const int threads = round % 3 + 1;
    ASSERT_TRUE(cpu_matches(graph, inputs, interpret(graph, inputs), *runnable_kernels()[0], threads, 1e-5));
    EXPECT_EQ(kernels_used(graph, inputs), std::vector<std::string>{"frame"});
    EXPECT_EQ(warm_allocations(graph, inputs, threads), 0);
  }
}

}  // namespace
}  // namespace plumb::test
