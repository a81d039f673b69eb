#pragma once

#include <cstdint>

#include "plumb/tensor.h"

namespace plumb {

/// How a constant's elements are stored. The numbers are stored in `.plumb` files: a changed layout takes a new one.
enum class Packing : uint8_t {
  Plain = 0,
  /// A float32 matrix [K, N] as panels [ceil(N / 16)][K][16], padded with zeros.
  MatrixPanels = 1,
  /// A float32 filter [O, I, taps...] as panels [ceil(O / 16)][taps...][I][16], padded with zeros.
  FilterPanels = 2,
  /// A matrix of floats as the bytes of a `WeightFormat`. The functions below do not take it.
  Formatted = 3,
};

/// One width serves every instruction set, so an artifact's weights are used from the mapping on any CPU.
constexpr int64_t panel_width = 16;

/// The shape of the storage. Throws if `packing` is unknown or does not apply to such a tensor.
Shape packed_shape(Packing packing, DType dtype, const Shape& shape);
Tensor pack(Packing packing, const Tensor& plain);
Tensor unpack(Packing packing, const Tensor& storage, const Shape& shape);

}  // namespace plumb
