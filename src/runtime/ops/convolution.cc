#include "runtime/ops/convolution.h"

#include <algorithm>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/strided.h"
#include "runtime/ops/window_rules.h"

namespace plumb {
namespace {

/// The shapes of x and the filter, after the checks that both operators share.
std::pair<Shape, Shape> checked_shapes(const Operands& in, const Window& window, int64_t groups) {
  expect_inputs(in, 2, 3);
  expect_number(in, 0);
  expect_dtype(in, 1, in[0].dtype);
  require(groups >= 1, "the number of groups must be positive, but is {}", groups);
  require(!window.ceil_mode, "ceil_mode is for pooling only");
  const int rank = window.spatial_rank() + 2;
  std::pair shapes(shape_of_rank(in, 0, rank), shape_of_rank(in, 1, rank));
  const int64_t filters = shapes.second[0];
  require(filters == unknown_dim || filters % groups == 0, "the filter {} does not divide into {} groups", in[1],
          groups);
  return shapes;
}

Shape kernel_of(const Shape& filter) { return spatial_extents(filter, Layout::ChannelsFirst); }

/// Both operators are a matrix product per group with the windows laid out as columns, this many at a time.
constexpr int64_t strip_width = 64;

/// Entry [tap][i] is the pixel that a tap of window `first + i` meets, or -1 for padding.
void locate_taps(WindowTaps& windows, int64_t taps, int64_t first, int64_t width, Ints& pixels) {
  pixels.assign(taps * width, -1);
  for (int64_t i = 0; i < width; ++i) {
    for (const WindowTaps::Tap& tap : windows.inside_input(first + i)) pixels[tap.index * width + i] = tap.pixel;
  }
}

/// The operands of either operator, widened and channels first. The result starts as the bias.
template <class T>
struct Convolution {
  Convolution(const Inputs& in, const Tensor& out, int64_t group_count, Layout layout)
      : to_first(layout_permutation(out.rank(), layout, Layout::ChannelsFirst)),
        x(permuted(in[0], to_first)),
        filter(in[1]),
        y(permute(out.shape(), to_first)),
        batch(out.dim(0)),
        groups(group_count),
        group_inputs(in[0].dim(to_first[1]) / groups),
        group_outputs(out.dim(to_first[1]) / groups),
        taps(element_count(kernel_of(in[1].shape()))) {
    if (!in.has(2)) return;
    const ComputeValues<T> bias(in[2]);
    const int64_t channels = in[2].size();
    const int64_t pixels = out.size() / batch / channels;
    for (int64_t plane = 0; plane < batch * channels; ++plane) {
      std::fill_n(&y[plane * pixels], pixels, bias[plane % channels]);
    }
  }

  void store(Tensor& out) const {
    store_result(permuted(convert(y.tensor(), out.dtype()), inverse_permutation(to_first)), out);
  }

  Ints to_first;
  ComputeValues<T> x;
  ComputeValues<T> filter;
  ComputeBuffer<T> y;
  int64_t batch;
  int64_t groups;
  int64_t group_inputs;
  int64_t group_outputs;
  int64_t taps;
};

template <class T>
void convolve(Convolution<T>& conv, WindowTaps windows) {
  const int64_t depth = conv.group_inputs * conv.taps;
  if (depth == 0) return;
  ComputeBuffer<T> columns(Shape{depth, std::min(strip_width, windows.output_pixels())});
  Ints pixels;
  for (int64_t first = 0; first < windows.output_pixels(); first += strip_width) {
    const int64_t width = std::min(strip_width, windows.output_pixels() - first);
    locate_taps(windows, conv.taps, first, width, pixels);
    for (int64_t group = 0; group < conv.batch * conv.groups; ++group) {
      T* column = columns.data();
      for (int64_t channel = 0; channel < conv.group_inputs; ++channel) {
        const T* plane = conv.x.data() + (group * conv.group_inputs + channel) * windows.input_pixels();
        for (const int64_t pixel : pixels) *column++ = pixel < 0 ? T{} : plane[pixel];
      }
      const T* weights = conv.filter.data() + group % conv.groups * conv.group_outputs * depth;
      T* sums = &conv.y[group * conv.group_outputs * windows.output_pixels() + first];
      add_matrix_product<T>(conv.group_outputs, depth, width, {weights, depth}, {columns.data(), width},
                            {sums, windows.output_pixels()});
    }
  }
}

/// The windows lie over the result here, one for each pixel of x.
template <class T>
void convolve_transposed(Convolution<T>& conv, WindowTaps windows) {
  if (conv.group_inputs == 0) return;
  const int64_t rows = conv.group_outputs * conv.taps;
  ComputeBuffer<T> columns(Shape{rows, std::min(strip_width, windows.output_pixels())});
  Ints pixels;
  for (int64_t first = 0; first < windows.output_pixels(); first += strip_width) {
    const int64_t width = std::min(strip_width, windows.output_pixels() - first);
    locate_taps(windows, conv.taps, first, width, pixels);
    for (int64_t group = 0; group < conv.batch * conv.groups; ++group) {
      const T* weights = conv.filter.data() + group % conv.groups * conv.group_inputs * rows;
      const T* strip = conv.x.data() + group * conv.group_inputs * windows.output_pixels() + first;
      T* column = columns.data();
      std::fill_n(column, rows * width, T{});
      add_matrix_product<T>(rows, conv.group_inputs, width, {weights, 1, rows}, {strip, windows.output_pixels()},
                            {column, width});
      for (int64_t channel = 0; channel < conv.group_outputs; ++channel) {
        T* plane = &conv.y[(group * conv.group_outputs + channel) * windows.input_pixels()];
        for (const int64_t pixel : pixels) {
          if (pixel >= 0) plane[pixel] += *column;
          ++column;
        }
      }
    }
  }
}

}  // namespace

void Conv::fields(FieldVisitor& visit) {
  window.fields(visit);
  visit("groups", groups);
  visit("layout", layout);
}

Types Conv::infer(const Operands& in) const {
  const auto [x, filter] = checked_shapes(in, window, groups);
  const int64_t channels = x[channel_axis(window.spatial_rank() + 2, layout)];
  require(extents_fit(channels, multiply_extents(filter[1], groups)),
          "the input has {} channels, which does not fit the filter {} in {} groups", channels, in[1], groups);
  expect_type(in, 2, in[0].dtype, {filter[0]});
  const std::vector<WindowAxis> axes = window.resolve(spatial_extents(x, layout), kernel_of(filter));
  for (const WindowAxis& axis : axes) {
    require(axis.output == unknown_dim || axis.input == 0 ||
                window_reach(axis) - axis.pad_begin - axis.pad_end <= axis.input,
            "the filter {} does not fit the input {} with its padding; use a larger input", in[1], in[0]);
  }
  return one_output(in[0].dtype, window_output_shape(x[0], filter[0], axes, layout));
}

void Conv::reference(const Inputs& in, Outputs out) const {
  const WindowTaps windows(window.resolve(spatial_extents(in[0].shape(), layout), kernel_of(in[1].shape())));
  with_sum_type(in[0].dtype(), [&]<class T>(T) {
    Convolution<T> conv(in, out[0], groups, layout);
    convolve(conv, windows);
    conv.store(out[0]);
  });
}

std::vector<WindowAxis> ConvTranspose::resolve(const Shape& spatial, const Shape& kernel) const {
  std::vector<WindowAxis> axes = unresolved_axes(window, spatial, kernel);
  if (!output_padding.empty()) expect_window_list("the output padding", output_padding, axes.size(), 0);
  if (!output_shape.empty()) expect_window_list("the output shape", output_shape, axes.size(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    if (window.padding != Padding::Explicit) axis.output = multiply_extents(axis.input, axis.stride);
    if (!output_shape.empty()) axis.output = output_shape[i];
    if (axis.input == unknown_dim || axis.kernel == unknown_dim) continue;
    const int64_t extra = output_padding.empty() ? 0 : output_padding[i];
    const int64_t uncropped = checked_add(checked_mul(axis.input - 1, axis.stride), window_reach(axis) + extra);
    if (axis.output != unknown_dim) {
      split_padding(axis, uncropped - axis.output, window.padding);
    } else {
      axis.output = axis.input == 0 ? 0 : uncropped - axis.pad_begin - axis.pad_end;
      require(axis.output >= 0, "the padding crops more than the {} pixels of the output", uncropped);
    }
  }
  return axes;
}

void ConvTranspose::fields(FieldVisitor& visit) {
  window.fields(visit);
  visit("groups", groups);
  visit("layout", layout);
  visit("output_padding", output_padding);
  visit("output_shape", output_shape);
}

Types ConvTranspose::infer(const Operands& in) const {
  const auto [x, filter] = checked_shapes(in, window, groups);
  const int64_t channels = x[channel_axis(window.spatial_rank() + 2, layout)];
  require(extents_fit(channels, filter[0]), "the input has {} channels, which does not fit the filter {}", channels,
          in[1]);
  const int64_t outputs = multiply_extents(filter[1], groups);
  expect_type(in, 2, in[0].dtype, {outputs});
  const std::vector<WindowAxis> axes = resolve(spatial_extents(x, layout), kernel_of(filter));
  return one_output(in[0].dtype, window_output_shape(x[0], outputs, axes, layout));
}

void ConvTranspose::reference(const Inputs& in, Outputs out) const {
  std::vector<WindowAxis> axes = resolve(spatial_extents(in[0].shape(), layout), kernel_of(in[1].shape()));
  for (WindowAxis& axis : axes) std::swap(axis.input, axis.output);
  with_sum_type(in[0].dtype(), [&]<class T>(T) {
    Convolution<T> conv(in, out[0], groups, layout);
    convolve_transposed(conv, WindowTaps(axes));
    conv.store(out[0]);
  });
}

}  // namespace plumb
