#include "runtime/ops/window.h"

#include <algorithm>
#include <array>

#include "runtime/ops/window_rules.h"

namespace plumb {
namespace {

int64_t divide_up(int64_t value, int64_t divisor) { return value / divisor + (value % divisor > 0 ? 1 : 0); }

void pad_to_same(WindowAxis& axis, Padding padding) {
  axis.output = divide_up(axis.input, axis.stride);
  const int64_t overhang = (axis.output - 1) * axis.stride - axis.input + window_reach(axis);
  split_padding(axis, axis.input == 0 ? 0 : overhang, padding);
}

int64_t count_windows(const WindowAxis& axis, bool ceil_mode) {
  const int64_t padded = checked_add(axis.input, axis.pad_begin + axis.pad_end);
  const int64_t slack = padded - window_reach(axis);
  if (axis.input == 0 && slack < 0) return 0;
  // As in ONNX Runtime, a window that is too long by less than a stride gives one output, and by less than two, none.
  require(slack > -2 * axis.stride, "a window of {} does not fit an input of {} with its padding; use a larger input",
          window_reach(axis), padded);
  if (!ceil_mode) return slack / axis.stride + 1;
  const int64_t steps = divide_up(slack, axis.stride);
  return checked_mul(steps, axis.stride) < axis.input + axis.pad_begin ? steps + 1 : steps;
}

}  // namespace

std::span<const std::string_view> enum_names(Layout) {
  static constexpr auto names = std::to_array<std::string_view>({"channels_first", "channels_last"});
  return names;
}

std::span<const std::string_view> enum_names(Padding) {
  static constexpr auto names = std::to_array<std::string_view>({"explicit", "same_upper", "same_lower"});
  return names;
}

Window Window::dense(int spatial_rank) {
  return {Ints(spatial_rank, 1), Ints(spatial_rank, 1), Ints(spatial_rank, 0), Ints(spatial_rank, 0)};
}

void Window::fields(FieldVisitor& visit) {
  visit("strides", strides);
  visit("dilations", dilations);
  visit("pads_begin", pads_begin);
  visit("pads_end", pads_end);
  visit("padding", padding);
  visit("ceil_mode", ceil_mode);
}

std::vector<WindowAxis> Window::resolve(const Shape& spatial, const Shape& kernel) const {
  std::vector<WindowAxis> axes = unresolved_axes(*this, spatial, kernel);
  for (WindowAxis& axis : axes) {
    if (axis.input == unknown_dim || axis.kernel == unknown_dim) continue;
    if (padding == Padding::Explicit) {
      axis.output = count_windows(axis, ceil_mode);
    } else {
      pad_to_same(axis, padding);
    }
  }
  return axes;
}

Shape spatial_extents(const Shape& shape, Layout layout) {
  require(shape.size() >= 2, "the shape {} lacks a batch or a channel axis", shape);
  return layout == Layout::ChannelsFirst ? Shape(shape.begin() + 2, shape.end())
                                         : Shape(shape.begin() + 1, shape.end() - 1);
}

}  // namespace plumb
