#include "compiler/exporters/onnx/frame.h"

#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/resize.h"

namespace plumb {

ValueId spell_out_frame(Builder& builder, const SampleFrame& op, const ValueIds& inputs) {
  using enum BinaryKind;
  const int64_t channels = op.channels();
  const auto floats = [&](Shape shape, std::span<const double> values) {
    return builder.constant(Tensor::from(std::move(shape), std::vector<float>(values.begin(), values.end())));
  };
  const auto resized = [&](const Resize& how, ValueId pixels, ValueId sides) {
    const ValueId sizes = builder.concat({builder.shape_of(pixels, 0, 1), sides, builder.shape_of(pixels, 3, 4)}, 0);
    return builder.add(how, {pixels, no_value, no_value, sizes});
  };
  const auto plane = [&](size_t i) { return builder.unsqueeze(builder.cast(inputs[i], DType::Float32), {3}); };
  const ValueId chroma = resized({ResizeMode::Nearest, ResizeCoordinates::Asymmetric, ResizeRounding::Floor},
                                 builder.concat({plane(1), plane(2)}, 3), builder.shape_of(inputs[0], 1, 3));
  const ValueId first = builder.unary(UnaryKind::Clip, plane(0), static_cast<double>(op.least_level), 255);
  ValueId x = builder.add(
      MatMul{}, {builder.concat({first, chroma}, 3), floats({3, channels}, std::span(op.colours).first(3 * channels)),
                 floats({channels}, std::span(op.colours).last(channels))});
  const ValueId before = builder.slice(inputs[3], 0, 0, 2);
  const ValueId sides = builder.slice(inputs[3], 0, 2, 4);
  x = resized({ResizeMode::Linear}, builder.unary(UnaryKind::Clip, x, 0, 255), sides);

  // Pad takes one value for all channels, and crops by negative amounts.
  const ValueId after = builder.binary(Sub, builder.ints({op.height, op.width}), builder.binary(Add, before, sides));
  const ValueId pads = builder.concat({builder.ints({0}), before, builder.ints({0, 0}), after, builder.ints({0})}, 0);
  const ValueId padding = floats({channels}, op.padding);
  x = builder.binary(Add, builder.add(Pad{}, {builder.binary(Sub, x, padding), pads}), padding);
  x = builder.reshape(x, {-1, op.height, op.width, channels});
  return builder.binary(Div, builder.binary(Sub, x, floats({channels}, op.mean)), floats({channels}, op.deviation));
}

}  // namespace plumb
