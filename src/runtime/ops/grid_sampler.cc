#include "runtime/ops/grid_sampler.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/arithmetic.h"

namespace plumb {

/// In the grid's own precision, which decides the ties of the nearest pixel.
template <class Real>
double GridSampler::locate(double unit, int64_t extent) const {
  const Real shifted = static_cast<Real>(unit) + 1;
  const auto size = static_cast<Real>(extent);
  const double x = op_.align_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
  constexpr double far_outside = 0x1p52;
  return x > -far_outside ? std::min(x, far_outside) : -far_outside;
}

/// The pixel that stands in for one that may be outside, or -1 for a zero.
int64_t GridSampler::padded(int64_t pixel, int64_t extent) const {
  if (0 <= pixel && pixel < extent) return pixel;
  if (op_.padding == GridPadding::Zeros || extent == 0) return -1;
  if (op_.padding == GridPadding::Border || extent == 1) return pixel < 0 ? 0 : extent - 1;
  // The mirrors stand on the centres of the outermost pixels if corners are aligned, and otherwise on their edges.
  const int64_t period = op_.align_corners ? 2 * (extent - 1) : 2 * extent;
  const int64_t phase = (pixel % period + period) % period;
  return phase < extent ? phase : period - phase - (op_.align_corners ? 0 : 1);
}

/// Returns how many taps it wrote.
size_t GridSampler::add_axis(double x, int64_t extent, std::span<const WeightedPixel> outer_taps,
                             WeightedPixel* taps) const {
  const int64_t count = op_.mode == ResizeMode::Nearest ? 1 : op_.mode == ResizeMode::Linear ? 2 : 4;
  const int64_t first = static_cast<int64_t>(count == 1 ? std::nearbyint(x) : std::floor(x)) - count / 4;
  size_t written = 0;
  for (int64_t pixel = first; pixel < first + count; ++pixel) {
    const int64_t source = padded(pixel, extent);
    if (source < 0) continue;
    const double distance = std::abs(static_cast<double>(pixel) - x);
    const double weight = count == 1 ? 1 : count == 2 ? 1 - distance : cubic_weight(distance, -0.75);
    for (const WeightedPixel& outer : outer_taps)
      taps[written++] = {outer.pixel * extent + source, outer.weight * weight};
  }
  return written;
}

std::span<const WeightedPixel> GridSampler::taps(const double* point) {
  taps_[1][0] = {};
  std::span<const WeightedPixel> found(taps_[1].data(), 1);
  for (size_t axis = 0; axis < extents_.size(); ++axis) {
    const double unit = point[extents_.size() - 1 - axis];
    const int64_t extent = extents_[axis];
    const double x = in_double_ ? locate<double>(unit, extent) : locate<float>(unit, extent);
    WeightedPixel* next = taps_[axis % 2].data();
    found = {next, add_axis(x, extent, found, next)};
  }
  return found;
}

}  // namespace plumb
