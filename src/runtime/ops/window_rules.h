#pragma once

#include <vector>

#include "runtime/ops/shape_rules.h"
#include "runtime/ops/window.h"

// What convolution and pooling share.
namespace plumb {

/// Checks that `values` has `rank` entries, none below `least` or so large that products of two could overflow.
void expect_window_list(std::string_view name, const Ints& values, size_t rank, int64_t least);
/// Checks the window, and spells it out per axis with the outputs still unknown.
std::vector<WindowAxis> unresolved_axes(const Window& window, const Shape& spatial, const Shape& kernel);
/// The distance from the first tap to just past the last.
inline int64_t window_reach(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }
/// Shares out `total` between both ends. The odd pixel goes to the end only for `SameUpper`.
void split_padding(WindowAxis& axis, int64_t total, Padding padding);
Shape window_output_shape(int64_t batch, int64_t channels, const std::vector<WindowAxis>& axes, Layout layout);

/// The permutation that takes an image-like tensor from one layout to another.
Ints layout_permutation(int rank, Layout from, Layout to);

/// Lists the taps of one window after another. Pixels and taps are numbered in row-major order.
class WindowTaps {
 public:
  struct Tap {
    int64_t index = 0;
    int64_t pixel = 0;
  };

  explicit WindowTaps(std::vector<WindowAxis> axes);

  int64_t input_pixels() const { return input_pixels_; }
  int64_t output_pixels() const { return output_pixels_; }

  /// Makes room for the largest window, so that `inside_input` allocates nothing.
  void reserve();
  /// The taps of an output pixel that fall inside the input, in order. The next call overwrites them.
  const std::vector<Tap>& inside_input(int64_t output_pixel);
  /// How many taps of an output pixel fall inside the input or its padding.
  int64_t count_with_padding(int64_t output_pixel) const;

 private:
  int64_t window_start(size_t axis, int64_t output_pixel) const;

  std::vector<WindowAxis> axes_;
  Ints output_strides_;
  int64_t input_pixels_ = 1;
  int64_t output_pixels_ = 1;
  std::vector<Tap> taps_;
  std::vector<Tap> outer_taps_;
};

}  // namespace plumb
