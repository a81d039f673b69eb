#pragma once

#include "runtime/ops/frame.h"
#include "support/integer_case.h"

namespace plumb::test {

/// Samples three random planes into an image, which is the output. The place may reach past any edge.
inline void add_random_frame(IntegerCase& test) {
  const auto reals = [&](int64_t count, double least, double most) {
    const Tensor tensor = random_tensor(test.rng, {count}, DType::Float64, least, most);
    return std::vector(tensor.values<double>().begin(), tensor.values<double>().end());
  };
  const int64_t channels = test.pick(1, 3);
  const SampleFrame op{.height = test.pick(1, 90),
                       .width = test.pick(1, 90),
                       .colours = reals(4 * channels, -0.5, 1.5),
                       .padding = reals(channels, 0, 255),
                       .mean = reals(channels, 0, 255),
                       .deviation = reals(channels, 1, 255),
                       .least_level = test.pick(0, 30)};
  const Shape luma = {test.pick(1, 2), test.pick(1, 70), test.pick(1, 70)};
  const Shape chroma = {luma[0], ceil_div(luma[1], test.pick(1, 2)), ceil_div(luma[2], test.pick(1, 2))};
  const int64_t height = test.pick(1, 120);
  const int64_t width = test.one_in(4) ? luma[2] : test.pick(1, 120);
  ValueIds operands;
  for (const Shape& plane : {luma, chroma, chroma})
    operands.push_back(test.input(random_tensor(test.rng, plane, DType::UInt8, 0, 255)));
  operands.push_back(
      test.builder.ints({test.pick(1 - height, op.height - 1), test.pick(1 - width, op.width - 1), height, width}));
  const ValueId image = test.builder.add(op, operands);
  test.graph.add_output(test.one_in(2) ? image : test.builder.transpose(image, {0, 3, 1, 2}));
}

}  // namespace plumb::test
