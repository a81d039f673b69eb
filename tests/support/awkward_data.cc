#include "support/awkward_data.h"

#include <cmath>

#include "runtime/core/shape.h"

namespace plumb::test {
namespace {

/// Multiplies a box that spans all axes but one, so that it covers whole windows in any layout now and then.
void scale_a_slab(Rng& rng, Tensor& tensor, float factor) {
  const int64_t axis = random_int(rng, 0, tensor.rank() - 1);
  const int64_t extent = tensor.dim(axis);
  const int64_t first = random_int(rng, 0, extent - 1);
  const int64_t end = first + random_int(rng, 1, (extent + 1) / 2);
  const int64_t stride = contiguous_strides(tensor.shape())[axis];
  const std::span<float> values = tensor.values<float>();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (i / stride % extent >= first && i / stride % extent < end) values[i] *= factor;
  }
}

}  // namespace

Tensor made_awkward(Rng& rng, const Tensor& tensor, Awkward kind) {
  if (tensor.dtype() != DType::Float32 || tensor.size() < 2) return tensor;
  Tensor result = tensor.clone();
  const std::span<float> values = result.values<float>();
  if (kind == Awkward::Mask) std::fill(values.begin(), values.end(), 1.0F);
  for (int turn = 0; turn < 3; ++turn) {
    float& element = values[random_int(rng, 0, result.size() - 1)];
    switch (kind) {
      case Awkward::Outliers: element = std::copysign(std::pow(100.0F, static_cast<float>(2 + turn)), element); break;
      case Awkward::Holes: element = turn == 0 ? INFINITY : NAN; break;
      case Awkward::Silence: scale_a_slab(rng, result, turn == 0 ? 1e-4F : 0); break;
      case Awkward::Mask: scale_a_slab(rng, result, 0); break;
    }
  }
  return result;
}

}  // namespace plumb::test
