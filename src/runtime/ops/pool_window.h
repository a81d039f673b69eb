#pragma once

#include <algorithm>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/window_rules.h"

namespace plumb {

/// One window over the channels-last pixels of one image.
template <class T>
struct PoolWindow {
  const T* image;
  int64_t channels;
  const std::vector<WindowTaps::Tap>& taps;

  void average(int64_t divisor, T* y) const {
    for (const WindowTaps::Tap& tap : taps) {
      for (int64_t c = 0; c < channels; ++c) y[c] += image[tap.pixel * channels + c];
    }
    for (int64_t c = 0; c < channels; ++c) y[c] /= static_cast<T>(std::max<int64_t>(divisor, 1));
  }

  /// `winners` gets the pixel of each channel's first maximum, or -1 if the window holds only padding.
  void maximum(T lowest, T* y, int64_t* winners) const {
    std::fill_n(y, channels, lowest);
    std::fill_n(winners, channels, -1);
    for (const WindowTaps::Tap& tap : taps) {
      for (int64_t c = 0; c < channels; ++c) {
        const T value = image[tap.pixel * channels + c];
        if (winners[c] < 0 || value > y[c] || (is_nan(value) && !is_nan(y[c]))) {
          y[c] = value;
          winners[c] = tap.pixel;
        }
      }
    }
  }
};

}  // namespace plumb
