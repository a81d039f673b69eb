#include "runtime/ops/roi_axis.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/check.h"

namespace plumb {

RoiAxis::RoiAxis(const RoiAlign& op, float from, float to, int64_t bins, int64_t extent) : extent_(extent) {
  const float shift = op.half_pixel ? 0.5F : 0;
  start_ = from * static_cast<float>(op.spatial_scale) - shift;
  const float size = to * static_cast<float>(op.spatial_scale) - shift - start_;
  bin_size_ = (op.half_pixel ? size : std::max(size, 1.0F)) / static_cast<float>(bins);
  const float samples = op.sampling_ratio > 0 ? static_cast<float>(op.sampling_ratio) : std::ceil(bin_size_);
  if (samples * static_cast<float>(bins) > most_samples) {
    fail(ErrorCode::LimitExceeded, "a box from {} to {} needs more than {} samples", from, to, most_samples);
  }
  samples_ = samples > 0 ? static_cast<int64_t>(samples) : 0;
}

std::optional<RoiAxis::Sample> RoiAxis::sample(int64_t bin, int64_t index) const {
  const double x = start_ + static_cast<float>(bin) * bin_size_ +
                   (static_cast<float>(index) + 0.5F) * bin_size_ / static_cast<float>(samples_);
  if (extent_ == 0 || !(x >= -1 && x <= static_cast<double>(extent_))) return std::nullopt;
  const double inside = std::clamp(x, 0.0, static_cast<double>(extent_ - 1));
  const auto low = static_cast<int64_t>(inside);
  const double fraction = inside - static_cast<double>(low);
  return Sample{{{low, 1 - fraction}, {std::min(low + 1, extent_ - 1), fraction}}};
}

void expect_batch_index(int64_t image, int64_t batch) {
  if (image < 0 || image >= batch) {
    fail(ErrorCode::InvalidArgument, "batch index {} is out of range for a batch of {}", image, batch);
  }
}

}  // namespace plumb
