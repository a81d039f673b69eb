#include "compiler/pipeline/pixel_formats.h"

#include <algorithm>
#include <cmath>

#include "compiler/files/fit.h"
#include "compiler/files/image_input.h"
#include "runtime/core/check.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb {
namespace {

enum class Arrangement { Pixels, ChromaPairs, ChromaPlanes, Yuyv };
enum class Colours { Rgb, Grey, Yuv, VideoYuv };

struct Traits {
  std::string_view name;
  Arrangement arrangement = Arrangement::Pixels;
  Colours colours = Colours::Rgb;
  int64_t bytes_per_pixel = 3;  ///< In the first plane.
  bool swapped = false;         ///< Blue comes before red, or V before U.
};

/// In the order of `PixelFormat`.
constexpr auto all_traits = std::to_array<Traits>({
    {"rgb8"},
    {"bgr8", Arrangement::Pixels, Colours::Rgb, 3, true},
    {"gray8", Arrangement::Pixels, Colours::Grey, 1},
    {"nv12", Arrangement::ChromaPairs, Colours::Yuv, 1},
    {"nv12-video", Arrangement::ChromaPairs, Colours::VideoYuv, 1},
    {"yuv444", Arrangement::Pixels, Colours::Yuv},
    {"unchanged"},
    {"rgba8", Arrangement::Pixels, Colours::Rgb, 4},
    {"bgra8", Arrangement::Pixels, Colours::Rgb, 4, true},
    {"nv21", Arrangement::ChromaPairs, Colours::Yuv, 1, true},
    {"nv21-video", Arrangement::ChromaPairs, Colours::VideoYuv, 1, true},
    {"i420", Arrangement::ChromaPlanes, Colours::Yuv, 1},
    {"i420-video", Arrangement::ChromaPlanes, Colours::VideoYuv, 1},
    {"yuyv", Arrangement::Yuyv, Colours::Yuv, 2},
    {"yuyv-video", Arrangement::Yuyv, Colours::VideoYuv, 2},
});

const Traits& traits_of(PixelFormat pixels) { return all_traits.at(static_cast<size_t>(pixels)); }

using Colour = std::array<double, 3>;

/// BT.601.
constexpr double red_share = 0.299;
constexpr double blue_share = 0.114;
constexpr double green_share = 1 - red_share - blue_share;
constexpr double u_to_blue = 2 * (1 - blue_share);
constexpr double v_to_red = 2 * (1 - red_share);

Colour rgb_of(const Colour& yuv) {
  const double red = yuv[0] + v_to_red * (yuv[2] - 128);
  const double blue = yuv[0] + u_to_blue * (yuv[1] - 128);
  return {red, (yuv[0] - red_share * red - blue_share * blue) / green_share, blue};
}

Colour yuv_of(const Colour& rgb) {
  const double luma = red_share * rgb[0] + green_share * rgb[1] + blue_share * rgb[2];
  return {luma, (rgb[2] - luma) / u_to_blue + 128, (rgb[0] - luma) / v_to_red + 128};
}

Colour in_full_range(const Colour& yuv) {
  return {(yuv[0] - 16) * 255 / 219, (yuv[1] - 128) * 255 / 224 + 128, (yuv[2] - 128) * 255 / 224 + 128};
}

Colour in_video_range(const Colour& yuv) {
  return {yuv[0] * 219 / 255 + 16, (yuv[1] - 128) * 224 / 255 + 128, (yuv[2] - 128) * 224 / 255 + 128};
}

/// A pixel's three bytes as the model's channels, not yet clipped.
Colour converted(Colour x, const Traits& from, ChannelOrder to) {
  const bool is_yuv = from.colours == Colours::Yuv || from.colours == Colours::VideoYuv;
  if (from.swapped) std::swap(x[is_yuv ? 1 : 0], x[2]);
  if (from.colours == Colours::Grey) return to == ChannelOrder::Yuv ? Colour{x[0], 128, 128} : Colour{x[0], x[0], x[0]};
  if (from.colours == Colours::VideoYuv) x = in_full_range(x);
  if (is_yuv != (to == ChannelOrder::Yuv)) x = is_yuv ? rgb_of(x) : yuv_of(x);
  if (to == ChannelOrder::Bgr) std::swap(x[0], x[2]);
  return x;
}

/// Where the samples of one channel lie among a frame's bytes.
struct Channel {
  int64_t first = 0;
  int64_t row_step = 0;
  int64_t step = 1;
  int64_t rows_each = 1;  ///< The pixels that one sample serves.
  int64_t columns_each = 1;
};

std::array<Channel, 3> channels_of(const InputFormat& format, int64_t height, int64_t width) {
  const int64_t area = height * width;
  const Channel luma{0, width};
  switch (traits_of(format.pixels).arrangement) {
    case Arrangement::ChromaPairs: return {luma, {area, width, 2, 2, 2}, {area + 1, width, 2, 2, 2}};
    case Arrangement::ChromaPlanes: return {luma, {area, width / 2, 1, 2, 2}, {area / 4 * 5, width / 2, 1, 2, 2}};
    case Arrangement::Yuyv: return {Channel{0, 2 * width, 2}, {1, 2 * width, 4, 1, 2}, {3, 2 * width, 4, 1, 2}};
    case Arrangement::Pixels: break;
  }
  if (format.planar) return {luma, {area, width}, {2 * area, width}};
  return {Channel{0, 3 * width, 3}, {1, 3 * width, 3}, {2, 3 * width, 3}};
}

/// The bytes of one YUV frame for `rgb` [1, rows, columns, 3], whose last row and column fill what is missing.
std::vector<uint8_t> encode_yuv(const Tensor& rgb, const InputFormat& format, int64_t height, int64_t width) {
  const Traits& traits = traits_of(format.pixels);
  const std::array<Channel, 3> samples = channels_of(format, height, width);
  std::vector<double> sums(stacks_planes(format.pixels) ? height * width / 2 * 3
                                                        : height * width * traits.bytes_per_pixel);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t pixel = std::min(y, rgb.dim(1) - 1) * rgb.dim(2) + std::min(x, rgb.dim(2) - 1);
      const std::span<const uint8_t> bytes = rgb.values<uint8_t>().subspan(3 * pixel, 3);
      Colour yuv = yuv_of({1.0 * bytes[0], 1.0 * bytes[1], 1.0 * bytes[2]});
      if (traits.colours == Colours::VideoYuv) yuv = in_video_range(yuv);
      if (traits.swapped) std::swap(yuv[1], yuv[2]);
      for (int i = 0; i < 3; ++i) {
        const auto [first, row_step, step, rows_each, columns_each] = samples[i];
        sums[first + y / rows_each * row_step + x / columns_each * step] +=
            yuv[i] / static_cast<double>(rows_each * columns_each);
      }
    }
  }
  std::vector<uint8_t> frame(sums.size());
  std::ranges::transform(sums, frame.begin(),
                         [](double sum) { return static_cast<uint8_t>(std::clamp(std::nearbyint(sum), 0.0, 255.0)); });
  return frame;
}

/// The height and width of the frames that an input takes, as far as it fixes them.
Shape frame_extents(const Shape& first_plane, const InputFormat& format) {
  if (format.planar) return {first_plane.at(2), first_plane.at(3)};
  const bool stacked = stacks_planes(format.pixels) && !format.separate_planes && first_plane.at(1) > 0;
  return {stacked ? first_plane.at(1) / 3 * 2 : first_plane.at(1), first_plane.at(2)};
}

}  // namespace

std::span<const std::string_view> enum_names(PixelFormat) {
  static constexpr auto names = [] {
    std::array<std::string_view, all_traits.size()> all;
    std::ranges::transform(all_traits, all.begin(), &Traits::name);
    return all;
  }();
  return names;
}

bool shares_chroma(PixelFormat pixels) { return traits_of(pixels).arrangement != Arrangement::Pixels; }
bool stacks_planes(PixelFormat pixels) {
  return shares_chroma(pixels) && traits_of(pixels).arrangement != Arrangement::Yuyv;
}
int64_t black_level(PixelFormat pixels) { return traits_of(pixels).colours == Colours::VideoYuv ? 16 : 0; }

std::vector<std::string> plane_names(const std::string& name, const InputFormat& format) {
  const Traits& traits = traits_of(format.pixels);
  if (!format.separate_planes) return {name};
  if (traits.arrangement == Arrangement::ChromaPlanes) return {name + "_y", name + "_u", name + "_v"};
  return {name + "_y", name + (traits.swapped ? "_vu" : "_uv")};
}

std::vector<std::vector<Dimension>> plane_shapes(const InputFormat& format, const Dimension& batch,
                                                 const Dimension& height, const Dimension& width) {
  const Traits& traits = traits_of(format.pixels);
  const auto halves = [](const Dimension& side, int64_t count) {
    return side.size < 0 ? Dimension() : Dimension{side.size / 2 * count, {}};
  };
  const Dimension bytes{traits.bytes_per_pixel, {}};
  if (format.planar) return {{batch, bytes, height, width}};
  if (!stacks_planes(format.pixels)) return {{batch, height, width, bytes}};
  if (!format.separate_planes) return {{batch, halves(height, 3), width}};
  std::vector<std::vector<Dimension>> shapes = {{batch, height, width, bytes}};
  const bool pairs = traits.arrangement == Arrangement::ChromaPairs;
  shapes.resize(pairs ? 2 : 3, {batch, halves(height, 1), halves(width, 1), {pairs ? 2 : 1, {}}});
  return shapes;
}

std::array<ValueId, 3> split_frame(Builder& builder, const ValueIds& planes, const InputFormat& format) {
  const Traits& traits = traits_of(format.pixels);
  const auto byte = [&](ValueId pixels, int64_t index) {
    const int axis = format.planar ? 1 : 3;
    return builder.squeeze(builder.slice(pixels, axis, index, index + 1), {axis});
  };
  const auto with_pairs = [&](ValueId luma, ValueId pairs) {
    return std::array{luma, builder.slice(pairs, 2, 0, INT64_MAX, 2), builder.slice(pairs, 2, 1, INT64_MAX, 2)};
  };
  const ValueId x = planes[0];
  if (planes.size() > 1) return {byte(x, 0), byte(planes[1], 0), byte(planes.back(), planes.size() == 2 ? 1 : 0)};
  if (traits.arrangement == Arrangement::Yuyv) return with_pairs(byte(x, 0), byte(x, 1));
  if (traits.colours == Colours::Grey) return {byte(x, 0), byte(x, 0), byte(x, 0)};
  if (traits.arrangement == Arrangement::Pixels) return {byte(x, 0), byte(x, 1), byte(x, 2)};

  const ValueId halves = builder.binary(BinaryKind::Div, builder.shape_of(x, 1, 3), builder.ints({3, 2}));
  const ValueId height = builder.binary(BinaryKind::Mul, builder.slice(halves, 0, 0, 1), builder.ints({2}));
  const ValueId luma = builder.add(Slice{}, {x, builder.ints({0}), height, builder.ints({1})});
  const ValueId chroma = builder.add(Slice{}, {x, height, builder.ints({INT64_MAX}), builder.ints({1})});
  if (traits.arrangement == Arrangement::ChromaPairs) return with_pairs(luma, chroma);
  const ValueId both = builder.add(Reshape{}, {chroma, builder.concat({builder.ints({0, 2}), halves}, 0)});
  const ValueId pairs = builder.transpose(both, {0, 2, 3, 1});
  return {luma, byte(pairs, 0), byte(pairs, 1)};
}

std::vector<double> colour_matrix(const InputFormat& format, int64_t channels) {
  const ChannelOrder order = channels == 1 ? ChannelOrder::Yuv : format.model_channels;
  const Colour constant = converted({}, traits_of(format.pixels), order);
  std::vector<double> matrix;
  for (const Colour& unit : {Colour{1, 0, 0}, Colour{0, 1, 0}, Colour{0, 0, 1}}) {
    const Colour result = converted(unit, traits_of(format.pixels), order);
    for (int64_t c = 0; c < channels; ++c) matrix.push_back(result[c] - constant[c]);
  }
  matrix.insert(matrix.end(), constant.begin(), constant.begin() + channels);
  return matrix;
}

NamedTensors picture_as_frame(std::span<const std::byte> picture, const std::vector<TensorInfo>& planes,
                              const InputFormat& format) {
  const Traits& traits = traits_of(format.pixels);
  ImageOptions as_bytes{.resize = format.resize, .pad_value = format.pad_value};
  if (traits.colours == Colours::Rgb || traits.colours == Colours::Grey) {
    as_bytes.bgr = traits.swapped;
    return {{planes[0].name, read_image_input(picture, planes[0], as_bytes)}};
  }
  const Shape first_plane = declared_extents(planes[0]).value_or(Shape());
  require(first_plane.size() == plane_shapes(format, {}, {}, {})[0].size(), "the input is no frame of its format");
  const Shape fixed = frame_extents(first_plane, format);
  const std::vector<Dimension> pixels = {{1, {}}, {fixed[0], {}}, {fixed[1], {}}, {3, {}}};
  const Tensor rgb = read_image_input(picture, {"", DType::UInt8, pixels}, as_bytes);
  const int64_t height = round_up(rgb.dim(1), stacks_planes(format.pixels) ? 2 : 1);
  const int64_t width = round_up(rgb.dim(2), shares_chroma(format.pixels) ? 2 : 1);
  const std::vector<uint8_t> frame = encode_yuv(rgb, format, height, width);

  const int64_t copies = std::max<int64_t>(first_plane[0], 1);
  const auto shapes = plane_shapes(format, {copies, {}}, {height, {}}, {width, {}});
  NamedTensors values;
  const uint8_t* next = frame.data();
  for (size_t i = 0; i < planes.size(); ++i) {
    Tensor plane = Tensor::uninitialized(DType::UInt8, declared_extents({.shape = shapes[i]}).value());
    const int64_t bytes = plane.size() / copies;
    for (int64_t copy = 0; copy < copies; ++copy) std::copy_n(next, bytes, &plane.values<uint8_t>()[copy * bytes]);
    next += bytes;
    values[planes[i].name] = std::move(plane);
  }
  return values;
}

}  // namespace plumb
