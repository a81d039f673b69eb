#include "compiler/files/image_input.h"

#include <algorithm>
#include <cmath>

#include "compiler/files/fit.h"
#include "compiler/files/image.h"
#include "compiler/files/normalization.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"

namespace plumb {
namespace {

/// An input's shape, read as a batch of images. Free extents are `unknown_dim`.
struct Layout {
  int64_t batch = 1;
  int64_t channels = 1;
  int64_t height = unknown_dim;
  int64_t width = unknown_dim;
  bool channels_last = false;
};

/// How well an extent suits a channel axis; 0 if not at all.
int channel_likeness(int64_t extent) {
  switch (extent) {
    case 3: return 4;
    case 1: return 3;
    case 4: return 2;
    case unknown_dim: return 1;
    default: return 0;
  }
}

[[noreturn]] void refuse(const Shape& shape) {
  fail(ErrorCode::InvalidArgument,
       "an image fits only NCHW, NHWC, CHW, HWC or HW with 1, 3 or 4 channels, and an input of rank {} with this shape "
       "is none of them",
       shape.size());
}

Layout recognize_layout(const Shape& shape) {
  if (shape.size() < 2 || shape.size() > 4 || element_count(shape) == 0) refuse(shape);
  if (shape.size() == 2) return {1, 1, shape[0], shape[1]};
  const int64_t* image = &shape[shape.size() - 3];
  const int first = channel_likeness(image[0]);
  const int last = channel_likeness(image[2]);
  // Before a fixed height and width, a lone free axis counts grey images rather than channels.
  if (shape.size() == 3 && last == 0 && first <= 1) return {std::max<int64_t>(image[0], 1), 1, image[1], image[2]};
  if (first == 0 && last == 0) refuse(shape);

  const int64_t batch = shape.size() == 4 ? std::max<int64_t>(shape[0], 1) : 1;
  Layout layout = first >= last ? Layout{batch, image[0], image[1], image[2], false}
                                : Layout{batch, image[2], image[0], image[1], true};
  if (layout.channels == unknown_dim) layout.channels = 3;
  return layout;
}

Shape shape_of(const Layout& layout, const Shape& declared) {
  if (declared.size() == 2) return {layout.height, layout.width};
  Shape shape = layout.channels_last ? Shape{layout.height, layout.width, layout.channels}
                                     : Shape{layout.channels, layout.height, layout.width};
  if (declared.size() == 4) {
    shape.insert(shape.begin(), layout.batch);
  } else {
    shape[0] *= layout.batch;
  }
  return shape;
}

std::vector<double> per_channel(const std::vector<double>& values, double fallback, int64_t channels,
                                std::string_view flag) {
  if (values.size() > 1 && std::ssize(values) != channels) {
    fail(ErrorCode::InvalidArgument,
         "{} has {} values, but the input has {} channel(s); give one value, or one per channel", flag, values.size(),
         channels);
  }
  return values.size() > 1 ? values : std::vector<double>(channels, values.empty() ? fallback : values[0]);
}

/// Normalises float32 [height, width, channels] pixels, over `divisor`, into the layout's order, as float64 [batch,
/// elements].
Tensor arrange(const Tensor& pixels, double divisor, const Layout& layout, const ImageOptions& options) {
  const std::vector<double> mean = per_channel(options.mean, 0, layout.channels, "--mean");
  const std::vector<double> deviation = per_channel(options.deviation, 1, layout.channels, "--std");
  if (std::count(deviation.begin(), deviation.end(), 0.0) > 0) fail(ErrorCode::InvalidArgument, "--std must not be 0");

  Tensor result = Tensor::uninitialized(DType::Float64, {layout.batch, pixels.size()});
  const std::span<const float> in = pixels.values<float>();
  const std::span<double> out = result.values<double>();
  const int64_t area = layout.height * layout.width;
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    const int64_t source = options.bgr && layout.channels >= 3 && channel < 3 ? 2 - channel : channel;
    for (int64_t at = 0; at < area; ++at) {
      out[layout.channels_last ? at * layout.channels + channel : channel * area + at] =
          (in[at * layout.channels + source] / divisor - mean[channel]) / deviation[channel];
    }
  }
  for (int64_t copy = 1; copy < layout.batch; ++copy)
    std::copy_n(out.data(), pixels.size(), &out[copy * pixels.size()]);
  return result;
}

/// Whether the input takes a 16-bit picture's values as they are, and not from 0 to 255.
bool takes_16_bits(const TensorInfo& input, const ImageOptions& options) {
  if (input.quantization) return input.dtype == DType::UInt16 && !options.normalizes();
  return is_integer(input.dtype) && size_of(input.dtype) > 1;
}

/// Plain pixels are the values of a quantised input, centred for int8. Normalised ones are stored by its scale.
Tensor stored_as(Tensor values, const TensorInfo& input, const ImageOptions& options) {
  if (is_float(input.dtype)) return fit_dtype(values, input.dtype);
  if (input.quantization && options.normalizes()) return quantized(values, input);
  const double offset = input.dtype == DType::Int8 && !options.normalizes() ? -128 : 0;
  for (double& value : values.values<double>()) value = std::nearbyint(value) + offset;
  return fit_dtype(values, input.dtype);
}

}  // namespace

Tensor in_input_layout(const Tensor& raw, int channel_axis, RawLayout layout) {
  const bool input_is_nhwc = channel_axis == raw.rank() - 1;
  if (raw.size() == 0 || input_is_nhwc == (layout == RawLayout::Nhwc)) return raw;
  const int64_t images = raw.rank() == 4 ? raw.dim(0) : 1;
  const int64_t channels = raw.dim(channel_axis);
  const int64_t area = raw.size() / images / channels;
  // Each image is a matrix in the file, and its transpose in the input.
  const int64_t rows = input_is_nhwc ? channels : area;
  const int64_t columns = input_is_nhwc ? area : channels;
  const size_t width = size_of(raw.dtype());
  Tensor result = Tensor::uninitialized(raw.dtype(), raw.shape());
  std::byte* out = result.bytes();
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row)
        out = std::copy_n(raw.bytes() + ((image * rows + row) * columns + column) * width, width, out);
    }
  }
  return result;
}

Tensor read_image_input(std::span<const std::byte> bytes, const TensorInfo& input, const ImageOptions& options) {
  const Shape declared = declared_extents(input).value_or(Shape(4, unknown_dim));
  Layout layout = recognize_layout(declared);
  const Tensor image = decode_image(bytes, static_cast<int>(layout.channels));

  const bool keeps_16_bits = image.dtype() == DType::UInt16 && takes_16_bits(input, options);
  const double divisor = image.dtype() == DType::UInt16 && !keeps_16_bits ? 257 : 1;

  // [batch, features] takes the pixels as they are: squeezing a picture into one row would be silently wrong.
  const bool flattened = declared.size() == 2 && declared[0] <= 1 && declared[1] != unknown_dim;
  if (flattened && image.size() != declared[1]) {
    fail(ErrorCode::InvalidArgument, "the image has {}x{} pixels, but the input is a row of {} values", image.dim(1),
         image.dim(0), declared[1]);
  }
  if (flattened || layout.height == unknown_dim) layout.height = image.dim(0);
  if (flattened || layout.width == unknown_dim) layout.width = image.dim(1);

  const bool takes_reals = needs_normalization(input) || (options.inputs_were_float && input.quantization);
  if (takes_reals && !keeps_16_bits && !options.normalizes()) refuse_missing_normalization();
  const Tensor resized = resize_image(image, {layout.height, layout.width}, options.resize, options.pad_value);
  const Tensor values = arrange(resized, divisor, layout, options);
  return stored_as(values.reshaped(flattened ? Shape{1, declared[1]} : shape_of(layout, declared)), input, options);
}

}  // namespace plumb
