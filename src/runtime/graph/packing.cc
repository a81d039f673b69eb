#include "runtime/graph/packing.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/shape.h"

namespace plumb {
namespace {

/// Calls `visit(plain_index, packed_index)` for every element.
template <class Visit>
void for_each_place(Packing packing, const Shape& shape, Visit visit) {
  if (element_count(shape) == 0) return;
  const bool filter = packing == Packing::FilterPanels;
  const int64_t columns = filter ? shape[0] : shape[1];
  const int64_t channels = filter ? shape[1] : shape[0];
  const int64_t taps = element_count(shape) / (columns * channels);
  const int64_t column_stride = filter ? channels * taps : 1;
  const int64_t channel_stride = filter ? taps : columns;
  for (int64_t first = 0; first < columns; first += panel_width) {
    const int64_t width = std::min(panel_width, columns - first);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t plain = first * column_stride + channel * channel_stride + tap;
        const int64_t packed = first * taps * channels + (tap * channels + channel) * panel_width;
        for (int64_t lane = 0; lane < width; ++lane) visit(plain + lane * column_stride, packed + lane);
      }
    }
  }
}

}  // namespace

Shape packed_shape(Packing packing, DType dtype, const Shape& shape) {
  checked_byte_size(dtype, shape);
  if (packing == Packing::Plain) return shape;
  if (dtype == DType::Float32 && packing == Packing::MatrixPanels && shape.size() == 2) {
    return {ceil_div(shape[1], panel_width), shape[0], panel_width};
  }
  require(dtype == DType::Float32 && packing == Packing::FilterPanels && shape.size() >= 3,
          "packing {} does not apply to {}{}", static_cast<int>(packing), dtype, shape);
  return {ceil_div(shape[0], panel_width), element_count({shape.begin() + 1, shape.end()}), panel_width};
}

Tensor pack(Packing packing, const Tensor& plain) {
  if (packing == Packing::Plain) return plain;
  Tensor storage = Tensor::zeros(plain.dtype(), packed_shape(packing, plain.dtype(), plain.shape()));
  const float* from = plain.values<float>().data();
  float* to = storage.values<float>().data();
  for_each_place(packing, plain.shape(), [=](int64_t place, int64_t packed) { to[packed] = from[place]; });
  return storage;
}

Tensor unpack(Packing packing, const Tensor& storage, const Shape& shape) {
  if (packing == Packing::Plain) return storage;
  Tensor plain = Tensor::uninitialized(storage.dtype(), shape);
  const float* from = storage.values<float>().data();
  float* to = plain.values<float>().data();
  for_each_place(packing, shape, [=](int64_t place, int64_t packed) { to[place] = from[packed]; });
  return plain;
}

}  // namespace plumb
