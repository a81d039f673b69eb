#pragma once

#include <array>
#include <optional>

#include "runtime/ops/grid_sampler.h"

namespace plumb {

/// Where one box of a RoiAlign is sampled along one axis. The box is placed in float32, as in ONNX Runtime, since the
/// number of samples jumps with its size.
class RoiAxis {
 public:
  using Sample = std::array<WeightedPixel, 2>;
  static constexpr int64_t most_samples = 1 << 24;

  /// Throws if the box needs more than `most_samples`.
  RoiAxis(const RoiAlign& op, float from, float to, int64_t bins, int64_t extent);

  int64_t samples_per_bin() const { return samples_; }
  /// Nothing for a sample outside the image, which counts as 0.
  std::optional<Sample> sample(int64_t bin, int64_t index) const;

 private:
  float start_;
  float bin_size_;
  int64_t samples_;
  int64_t extent_;
};

/// Throws unless a box's `image` is one of the batch.
void expect_batch_index(int64_t image, int64_t batch);

}  // namespace plumb
