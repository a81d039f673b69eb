#pragma once

#include "runtime/graph/constant.h"
#include "runtime/graph/weight_panels.h"
#include "support/tensors.h"

namespace plumb::test {

template <class T>
T pick(Rng& rng, std::initializer_list<T> choices) {
  return choices.begin()[rng() % choices.size()];
}

/// Its codes reach both ends of their range.
inline ConstantPtr random_weights(Rng& rng, const WeightFormat& format, const Shape& shape) {
  const Type type{DType::Float32, shape};
  const WeightPanels panels = WeightPanels::of(format, type);
  Tensor storage = Tensor::zeros(DType::UInt8, panels.storage_shape());
  if (!panels.has_blocks()) panels.write_all(storage.bytes(), random_tensor(rng, shape).values<float>().data());
  for (int64_t output = 0; panels.has_blocks() && output < panels.outputs; ++output) {
    const auto codes = [&](int64_t count) {
      return format.element == WeightElement::Int4
                 ? random_tensor(rng, {count}, DType::Int8, 0, 15)
                 : random_tensor(rng, {count}, DType::Int8, -128, output == 0 ? -128 : 127);
    };
    const Tensor values = codes(panels.depth);
    const Tensor scales = random_tensor(rng, {panels.blocks()});
    const Tensor zero_points = codes(panels.blocks());
    panels.write(storage.bytes(), output, values.values<int8_t>().data(), scales.values<float>().data(),
                 zero_points.values<int8_t>().data());
  }
  return std::make_shared<Constant>(type, format, storage);
}

inline WeightFormat random_format(Rng& rng, WeightElement element) {
  using enum WeightElement;
  if (element < Int8) return {element};
  return {element, pick(rng, {Float32, Float16, BFloat16}), rng() % 2 == 0, false, pick(rng, {16, 32, 32, 64, 128})};
}

}  // namespace plumb::test
