#include "compiler/files/frame_place.h"

#include "runtime/ops/indexing.h"

namespace plumb {
namespace {

ValueId pick(Builder& builder, ValueId list, const Ints& positions) {
  return builder.add(Gather{}, {list, builder.ints(positions)});
}

}  // namespace

std::span<const std::string_view> enum_names(Resizing) {
  static constexpr auto names = std::to_array<std::string_view>({"none", "stretch", "letterbox", "crop"});
  return names;
}

ValueId place_frame(Builder& builder, Resizing resize, ValueId frame, const Shape& image) {
  using enum BinaryKind;
  if (resize != Resizing::Letterbox && resize != Resizing::Crop) return builder.ints({0, 0, image[0], image[1]});
  const ValueId sides = builder.ints(image);
  const ValueId one = builder.ints({1});
  const ValueId two = builder.ints({2});
  // Each side as it would be, rounded, if the other side filled the image.
  const ValueId other = builder.binary(Max, pick(builder, frame, {1, 0}), one);
  const ValueId doubled = builder.binary(Mul, frame, builder.ints({2 * image[1], 2 * image[0]}));
  const ValueId scaled = builder.binary(Div, builder.binary(Add, doubled, other), builder.binary(Mul, other, two));
  const ValueId resized = builder.binary(Max, builder.binary(resize == Resizing::Crop ? Max : Min, scaled, sides), one);
  return builder.concat({builder.binary(Div, builder.binary(Sub, sides, resized), two), resized}, 0);
}

FramePlace place_frame(Resizing resize, const Shape& frame, const Shape& image) {
  Graph graph;
  Builder builder(graph);
  const ValueId place = place_frame(builder, resize, builder.ints(frame), image);
  return FramePlace::of(graph.constant(place)->tensor());
}

ValueId mapping_to_frame(Builder& builder, ValueId frame, ValueId place) {
  const auto reals = [&](ValueId list, const Ints& positions) {
    return builder.cast(pick(builder, list, positions), DType::Float32);
  };
  const ValueId scale = builder.binary(BinaryKind::Div, reals(frame, {1, 0}), reals(place, {3, 2}));
  const ValueId origin = reals(builder.unary(UnaryKind::Neg, place), {1, 0});
  return builder.concat({scale, builder.binary(BinaryKind::Mul, origin, scale)}, 0);
}

}  // namespace plumb
