#include "runtime/ops/window_rules.h"

#include <algorithm>

namespace plumb {
namespace {

constexpr int64_t largest_window_value = INT32_MAX;

/// How many taps of a window that starts at `start` lie before `limit`.
int64_t taps_before(const WindowAxis& axis, int64_t start, int64_t limit) {
  return limit <= start ? 0 : std::min(ceil_div(limit - start, axis.dilation), axis.kernel);
}

}  // namespace

void expect_window_list(std::string_view name, const Ints& values, size_t rank, int64_t least) {
  require(values.size() == rank, "{} {} must have an entry for each of {} spatial axes", name, values, rank);
  for (const int64_t value : values) {
    require(least <= value && value <= largest_window_value, "{} {} must lie between {} and {}", name, values, least,
            largest_window_value);
  }
}

std::vector<WindowAxis> unresolved_axes(const Window& window, const Shape& spatial, const Shape& kernel) {
  const size_t rank = spatial.size();
  require(rank >= 1, "a window needs at least one spatial axis");
  expect_window_list("the strides", window.strides, rank, 1);
  expect_window_list("the dilations", window.dilations, rank, 1);
  expect_window_list("the leading pads", window.pads_begin, rank, 0);
  expect_window_list("the trailing pads", window.pads_end, rank, 0);
  expect_window_list("the kernel", kernel, rank, unknown_dim);
  std::vector<WindowAxis> axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    require(kernel[i] != 0, "the kernel {} is empty", kernel);
    axes[i] = {spatial[i],          unknown_dim,          kernel[i],         window.strides[i],
               window.dilations[i], window.pads_begin[i], window.pads_end[i]};
  }
  return axes;
}

void split_padding(WindowAxis& axis, int64_t total, Padding padding) {
  total = std::max<int64_t>(total, 0);
  axis.pad_begin = padding == Padding::SameUpper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
}

Shape window_output_shape(int64_t batch, int64_t channels, const std::vector<WindowAxis>& axes, Layout layout) {
  Shape shape(axes.size() + 2, channels);
  shape[0] = batch;
  const size_t first = layout == Layout::ChannelsFirst ? 2 : 1;
  for (size_t i = 0; i < axes.size(); ++i) shape[first + i] = axes[i].output;
  return shape;
}

Ints layout_permutation(int rank, Layout from, Layout to) {
  Ints permutation = identity_permutation(rank);
  const int channels = channel_axis(rank, from);
  permutation.erase(permutation.begin() + channels);
  permutation.insert(permutation.begin() + channel_axis(rank, to), channels);
  return permutation;
}

WindowTaps::WindowTaps(std::vector<WindowAxis> axes) : axes_(std::move(axes)), output_strides_(axes_.size()) {
  for (size_t i = axes_.size(); i-- > 0;) {
    output_strides_[i] = output_pixels_;
    input_pixels_ *= axes_[i].input;
    output_pixels_ *= axes_[i].output;
  }
}

void WindowTaps::reserve() {
  int64_t most = 1;
  for (const WindowAxis& axis : axes_) most *= std::clamp<int64_t>(axis.input, 1, axis.kernel);
  taps_.reserve(most);
  outer_taps_.reserve(most);
}

int64_t WindowTaps::window_start(size_t axis, int64_t output_pixel) const {
  return output_pixel / output_strides_[axis] % axes_[axis].output * axes_[axis].stride - axes_[axis].pad_begin;
}

const std::vector<WindowTaps::Tap>& WindowTaps::inside_input(int64_t output_pixel) {
  taps_.assign(1, Tap{});
  for (size_t i = 0; i < axes_.size(); ++i) {
    const WindowAxis& axis = axes_[i];
    const int64_t start = window_start(i, output_pixel);
    const int64_t first = taps_before(axis, start, 0);
    const int64_t end = taps_before(axis, start, axis.input);
    taps_.swap(outer_taps_);
    taps_.clear();
    for (const Tap& outer : outer_taps_) {
      for (int64_t t = first; t < end; ++t) {
        taps_.push_back({outer.index * axis.kernel + t, outer.pixel * axis.input + start + t * axis.dilation});
      }
    }
  }
  return taps_;
}

int64_t WindowTaps::count_with_padding(int64_t output_pixel) const {
  int64_t count = 1;
  for (size_t i = 0; i < axes_.size(); ++i) {
    count *= taps_before(axes_[i], window_start(i, output_pixel), axes_[i].input + axes_[i].pad_end);
  }
  return count;
}

}  // namespace plumb
