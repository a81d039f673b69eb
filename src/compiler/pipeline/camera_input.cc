#include "compiler/pipeline/camera_input.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/files/fit.h"
#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/input_conditions.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/splice.h"
#include "runtime/session/device_io.h"
#include "runtime/session/inputs.h"

namespace plumb {
namespace {

/// BT.601.
constexpr float red_share = 0.299F;
constexpr float blue_share = 0.114F;
constexpr float green_share = 1 - red_share - blue_share;
constexpr float u_to_blue = 2 * (1 - blue_share);
constexpr float v_to_red = 2 * (1 - red_share);

bool is_nv12(PixelFormat pixels) { return pixels == PixelFormat::Nv12 || pixels == PixelFormat::Nv12Video; }

/// The source model's input, read as a batch of images.
struct Image {
  Dimension batch;
  Dimension height;
  Dimension width;
  int64_t channels = 3;
  bool channels_first = true;
};

Image as_image(const TensorInfo& input) {
  const std::vector<Dimension> shape = input.shape.value_or(std::vector<Dimension>());
  for (const int64_t channels : {3, 1}) {
    if (shape.size() == 4 && shape[1].size == channels) return {shape[0], shape[2], shape[3], channels, true};
    if (shape.size() == 4 && shape[3].size == channels) return {shape[0], shape[1], shape[2], channels, false};
  }
  fail(ErrorCode::InvalidArgument, "it is {}, but an input format needs NCHW or NHWC with 1 or 3 channels",
       describe_type(input));
}

TensorInfo camera_info(const TensorInfo& source, const InputFormat& format) {
  if (format.pixels == PixelFormat::Unchanged) return source;
  const Image image = as_image(source);
  const Dimension channels = {format.pixels == PixelFormat::Gray8 ? 1 : 3, {}};
  TensorInfo info = source;
  info.dtype = DType::UInt8;
  info.quantization.reset();
  info.shape = format.planar ? std::vector{image.batch, channels, image.height, image.width}
                             : std::vector{image.batch, image.height, image.width, channels};
  if (!is_nv12(format.pixels)) return info;
  if (image.height.size <= 0 || image.width.size <= 0 || image.height.size % 2 != 0 || image.width.size % 2 != 0) {
    fail(ErrorCode::InvalidArgument,
         "it is {}, but NV12 needs a fixed and even height and width; --shape fixes free ones", describe_type(source));
  }
  info.shape = std::vector{image.batch, {image.height.size / 2 * 3, {}}, image.width};
  return info;
}

ValueId floats(Builder& builder, Shape shape, const std::vector<float>& values) {
  return builder.constant(Tensor::from(std::move(shape), values));
}

/// float32 [N, H, W, 3] of Y, U and V. Each pair of U and V serves 2x2 pixels.
ValueId unpack_nv12(Builder& builder, ValueId bytes, const Image& image) {
  const int64_t height = image.height.size;
  const ValueId luma = builder.unsqueeze(builder.slice(bytes, 1, 0, height), {3});
  const ValueId pairs = builder.reshape(builder.slice(bytes, 1, height, INT64_MAX), {0, 0, image.width.size / 2, 2});
  const Resize doubling{ResizeMode::Nearest, ResizeCoordinates::Asymmetric, ResizeRounding::Floor};
  const ValueId chroma =
      builder.add(doubling, {builder.cast(pairs, DType::Float32), no_value, floats(builder, {4}, {1, 2, 2, 1})});
  return builder.concat({builder.cast(luma, DType::Float32), chroma}, 3);
}

ValueId yuv_to_rgb(Builder& builder, ValueId yuv, bool video_range) {
  const float luma = video_range ? 255.0F / 219 : 1;
  const float u = (video_range ? 255.0F / 224 : 1) * u_to_blue;
  const float v = (video_range ? 255.0F / 224 : 1) * v_to_red;
  const std::vector<float> matrix = {
      luma, luma, luma, 0, -u * blue_share / green_share, u, v, -v * red_share / green_share, 0};
  std::vector<float> offset(3);
  for (size_t c = 0; c < 3; ++c) offset[c] = -(video_range ? 16 * luma : 0) - 128 * (matrix[3 + c] + matrix[6 + c]);
  const ValueId rgb = builder.add(MatMul{}, {yuv, floats(builder, {3, 3}, matrix), floats(builder, {3}, offset)});
  return builder.unary(UnaryKind::Clip, rgb, 0, 255);
}

ValueId rgb_to_yuv(Builder& builder, ValueId rgb) {
  const std::vector<float> matrix = {red_share,
                                     -red_share / u_to_blue,
                                     0.5F,
                                     green_share,
                                     -green_share / u_to_blue,
                                     -green_share / v_to_red,
                                     blue_share,
                                     0.5F,
                                     -blue_share / v_to_red};
  return builder.add(MatMul{}, {rgb, floats(builder, {3, 3}, matrix), floats(builder, {3}, {0, 128, 128})});
}

/// From channels-last pixels of the camera to those of the model.
ValueId convert_colours(Builder& builder, ValueId x, const InputFormat& format, int64_t channels) {
  const auto pick = [&](ValueId from, const Ints& order) {
    return builder.add(Gather{3}, {from, builder.ints(order)});
  };
  const PixelFormat pixels = format.pixels;
  const ChannelOrder wanted = channels == 1 ? ChannelOrder::Yuv : format.model_channels;
  if (pixels == PixelFormat::Gray8 && channels == 1) return x;
  if (pixels == PixelFormat::Bgr8 && wanted == ChannelOrder::Bgr) return x;
  const bool is_full_yuv = pixels == PixelFormat::Nv12 || pixels == PixelFormat::Yuv444;
  if (!is_full_yuv || wanted != ChannelOrder::Yuv) {
    if (pixels == PixelFormat::Gray8) x = pick(x, {0, 0, 0});
    if (pixels == PixelFormat::Bgr8) x = pick(x, {2, 1, 0});
    if (is_full_yuv || pixels == PixelFormat::Nv12Video) x = yuv_to_rgb(builder, x, !is_full_yuv);
    if (wanted == ChannelOrder::Bgr) x = pick(x, {2, 1, 0});
    if (wanted == ChannelOrder::Yuv) x = rgb_to_yuv(builder, x);
  }
  return channels == 1 ? builder.slice(x, 3, 0, 1) : x;
}

ValueId apply_per_channel(Builder& builder, BinaryKind kind, ValueId x, const std::vector<double>& values, int axis,
                          std::string_view what) {
  if (values.empty()) return x;
  const Type type = builder.type(x);
  const auto is_usable = [&](double value) { return std::isfinite(value) && (kind != BinaryKind::Div || value != 0); };
  if (!std::all_of(values.begin(), values.end(), is_usable))
    fail(ErrorCode::InvalidArgument, "the {} holds 0 or is not finite", what);
  if (values.size() > 1 && (axis >= type.rank() || type.dim(axis) != std::ssize(values))) {
    fail(ErrorCode::InvalidArgument, "the {} has {} values, which is neither one nor one per channel", what,
         values.size());
  }
  Shape shape(values.size() > 1 ? type.rank() - axis : 0, 1);
  if (!shape.empty()) shape[0] = std::ssize(values);
  return builder.binary(kind, x, floats(builder, shape, {values.begin(), values.end()}));
}

ValueId normalize(Builder& builder, ValueId x, const InputFormat& format, int axis) {
  x = apply_per_channel(builder, BinaryKind::Sub, builder.cast(x, DType::Float32), format.mean, axis, "mean");
  return apply_per_channel(builder, BinaryKind::Div, x, format.deviation, axis, "standard deviation");
}

ValueId normalize_in_place(Builder& builder, ValueId x, const InputFormat& format) {
  const Type type = builder.type(x);
  const auto channels = std::max(std::ssize(format.mean), std::ssize(format.deviation));
  return normalize(builder, x, format, type.rank() > 1 && type.dim(1) == channels ? 1 : std::max(type.rank() - 1, 0));
}

/// From the camera's bytes to `inner`, the input that the graph has.
ValueId preprocess(Builder& builder, ValueId x, const TensorInfo& inner, const InputFormat& format) {
  builder.set_origin({{inner.name, "InputFormat"}});
  if (format.pixels == PixelFormat::Unchanged) {
    x = normalize_in_place(builder, x, format);
  } else {
    const Image image = as_image(inner);
    if (is_nv12(format.pixels)) {
      x = unpack_nv12(builder, x, image);
    } else {
      x = builder.cast(format.planar ? builder.transpose(x, {0, 2, 3, 1}) : x, DType::Float32);
    }
    x = normalize(builder, convert_colours(builder, x, format, image.channels), format, 3);
    if (image.channels_first) x = builder.transpose(x, {0, 3, 1, 2});
  }
  return inner.quantization ? quantized_as(builder, x, inner) : builder.cast(x, inner.dtype);
}

size_t position_of(const std::string& name, const Signature& signature) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (signature.inputs[i].is_called(name)) return i;
  }
  fail(ErrorCode::InvalidArgument, "an input format is given for '{}', but the inputs are {}", name,
       describe_tensors(signature.inputs));
}

std::string describe_normalization(const InputFormat& format) {
  std::string text;
  for (size_t i = 0; i < format.mean.size(); ++i)
    text += plumb::format("{}{:g}", i == 0 ? ", mean " : ",", format.mean[i]);
  for (size_t i = 0; i < format.deviation.size(); ++i)
    text += plumb::format("{}{:g}", i == 0 ? ", std " : ",", format.deviation[i]);
  return text;
}

constexpr auto channel_orders = std::to_array<std::string_view>({"rgb", "bgr", "yuv"});

/// With every digit, so that `recorded_input_formats` gives the same format back. The channels end the record.
void record_details(Provenance& provenance, const std::string& input, const InputFormat& wanted) {
  const auto record = [&](const char* option, const std::string& value) {
    if (!value.empty()) provenance.options.emplace_back(option, format("{}={}", input, value));
  };
  const auto listed = [](const std::vector<double>& numbers) {
    std::string text;
    for (const double number : numbers) text += format("{}{}", text.empty() ? "" : ",", number);
    return text;
  };
  record("mean", listed(wanted.mean));
  record("std", listed(wanted.deviation));
  record("planar", wanted.planar ? "true" : "");
  record("model-channels", std::string(channel_orders.at(static_cast<size_t>(wanted.model_channels))));
}

std::vector<double> numbers_in(std::string_view list) {
  std::vector<double> numbers;
  for (const std::string_view word : split(list, ",")) numbers.push_back(parse_number(word).value_or(NAN));
  return numbers;
}

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::find(names.begin(), names.end(), word);
  require(found != names.end(), "the recorded input format has the unknown word '{}'", word);
  return static_cast<Enum>(found - names.begin());
}

/// For each axis of the camera's tensor, the axis of `source` that it stands for, or -1.
Ints source_axes(TensorInfo source, const InputFormat& format) {
  std::vector<Dimension>& dimensions = source.shape.value();
  for (size_t axis = 0; axis < dimensions.size(); ++axis) dimensions[axis].symbol = std::to_string(axis);
  const TensorInfo camera = camera_info(source, format);
  Ints axes;
  for (const Dimension& dimension : camera.shape.value())
    axes.push_back(dimension.symbol.empty() ? -1 : std::stoll(dimension.symbol));
  return axes;
}

void apply_input_format(Network& network, size_t position, const TensorInfo& source, const InputFormat& wanted) {
  TensorInfo& input = network.signature.inputs[position];
  if (!is_float(input.dtype) && !input.quantization && !(wanted.mean.empty() && wanted.deviation.empty())) {
    fail(ErrorCode::InvalidArgument, "it is {} without a scale, which cannot hold normalised values", input.dtype);
  }
  const TensorInfo outer = camera_info(source, wanted);
  network.graph = std::make_shared<const Graph>(
      with_input_adapted(*network.graph, position, {outer.dtype, declared_extents(outer)},
                         [&](Builder& builder, ValueId x) { return preprocess(builder, x, input, wanted); }));
  // int8 inputs end here, inside the model.
  std::erase_if(network.interface_changes, [&](const std::string& change) {
    return change.starts_with(format("input '{}' is int8", input.name));
  });
  network.interface_changes.push_back(
      format("input '{}' is {} and preprocessed by the model ({}{}); the source declares {}", input.name,
             describe_type(outer), enum_name(wanted.pixels), describe_normalization(wanted), describe_type(source)));
  network.provenance.options.emplace_back("input-format", format("{}={}", input.name, enum_name(wanted.pixels)));
  record_details(network.provenance, input.name, wanted);
  input = outer;
  if (wanted.pixels != PixelFormat::Unchanged)
    move_condition_axes(network.signature, position, source_axes(source, wanted));
}

Tensor evaluate(const Tensor& tensor, const Adapter& adapt) {
  Graph graph;
  Builder builder(graph);
  graph.add_output(adapt(builder, graph.add_input(Type::of(tensor))));
  return interpret(graph, std::array{tensor})[0];
}

}  // namespace

std::span<const std::string_view> enum_names(PixelFormat) {
  static constexpr auto names =
      std::to_array<std::string_view>({"rgb8", "bgr8", "gray8", "nv12", "nv12-video", "yuv444", "unchanged"});
  return names;
}

void apply_input_formats(Network& network, const Signature& source, const InputFormats& formats) {
  for (const auto& [name, wanted] : formats) {
    const size_t position = position_of(name, source);
    try {
      apply_input_format(network, position, source.inputs[position], wanted);
    } catch (const Error& error) {
      rethrow_in(format("input '{}'", name), error);
    }
  }
}

InputFormats recorded_input_formats(const Provenance& provenance) {
  InputFormats all;
  InputFormats complete;
  for (const auto& [option, text] : provenance.options) {
    const size_t equals = text.rfind('=');
    const std::string input = text.substr(0, equals);
    const std::string value = text.substr(equals + 1);
    InputFormat& format = all[input];
    if (option == "input-format") format = {named<PixelFormat>(enum_names(PixelFormat()), value)};
    if (option == "mean") format.mean = numbers_in(value);
    if (option == "std") format.deviation = numbers_in(value);
    if (option == "planar") format.planar = true;
    if (option != "model-channels") continue;
    format.model_channels = named<ChannelOrder>(channel_orders, value);
    complete[input] = format;
  }
  return complete;
}

PixelFormats recorded_pixel_formats(const Provenance& provenance) {
  PixelFormats formats;
  for (const auto& [option, text] : provenance.options) {
    if (option != "input-format") continue;
    const size_t equals = text.rfind('=');
    formats[text.substr(0, equals)] = named<PixelFormat>(enum_names(PixelFormat()), text.substr(equals + 1));
  }
  return formats;
}

NamedTensors preprocess_camera_bytes(NamedTensors sample, const Signature& source, const InputFormats& formats) {
  for (const auto& entry : formats) {
    const TensorInfo& input = source.inputs[position_of(entry.first, source)];
    const auto given = sample.find(input.name);
    if (given == sample.end() || given->second.dtype() != DType::UInt8) continue;
    if (!shape_fits(camera_info(input, entry.second), given->second.shape())) continue;
    given->second = evaluate(given->second,
                             [&](Builder& builder, ValueId x) { return preprocess(builder, x, input, entry.second); });
  }
  return sample;
}

Tensor normalize_pixels(const Tensor& pixels, const InputFormat& format) {
  return evaluate(pixels, [&](Builder& builder, ValueId x) { return normalize_in_place(builder, x, format); });
}

}  // namespace plumb
