#pragma once

#include <array>
#include <span>

#include "runtime/ops/sampling.h"

namespace plumb {

struct WeightedPixel {
  int64_t pixel = 0;
  double weight = 1;
};

/// Finds the pixels that one grid point blends. It allocates nothing.
class GridSampler {
 public:
  /// Four along each of three axes.
  static constexpr size_t most_taps = 64;

  /// `op` and the image's spatial `extents` must outlive the sampler.
  GridSampler(const GridSample& op, std::span<const int64_t> extents, DType grid_type)
      : op_(op), extents_(extents), in_double_(grid_type == DType::Float64) {}

  /// The next call overwrites the result.
  std::span<const WeightedPixel> taps(const double* point);

 private:
  template <class Real>
  double locate(double unit, int64_t extent) const;
  int64_t padded(int64_t pixel, int64_t extent) const;
  size_t add_axis(double x, int64_t extent, std::span<const WeightedPixel> outer_taps, WeightedPixel* taps) const;

  const GridSample& op_;
  std::span<const int64_t> extents_;
  bool in_double_;
  std::array<std::array<WeightedPixel, most_taps>, 2> taps_;
};

}  // namespace plumb
