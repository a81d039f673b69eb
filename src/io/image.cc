#include "io/image.h"

#include <stb/stb_image.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

#include "core/check.h"
#include "io/text.h"

namespace plumb {
namespace {

/// Reads an unsigned integer, or 0 past the end.
size_t read_integer(std::string_view bytes, size_t at, size_t width, bool big_endian) {
  if (at > bytes.size() || width > bytes.size() - at) return 0;
  size_t value = 0;
  for (size_t i = 0; i < width; ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[at + (big_endian ? i : width - 1 - i)]);
  return value;
}

/// The TIFF structure in a JPEG's Exif segment, or nothing.
std::string_view find_exif(std::string_view jpeg) {
  constexpr std::string_view mark("Exif\0\0", 6);
  constexpr size_t exif_segment = 0xffe1;
  constexpr size_t start_of_scan = 0xffda;
  for (size_t at = 2; at + 4 <= jpeg.size() && jpeg[at] == '\xff';) {
    const size_t kind = read_integer(jpeg, at, 2, true);
    const size_t length = read_integer(jpeg, at + 2, 2, true);
    if (kind == start_of_scan || length < 2) break;
    const std::string_view content = jpeg.substr(at + 4, length - 2);
    if (kind == exif_segment && content.starts_with(mark)) return content.substr(mark.size());
    at += 2 + length;
  }
  return {};
}

/// From 1 (upright) to 8. Cameras store the sensor's rows and leave the turning to the viewer.
size_t exif_orientation(std::string_view jpeg) {
  constexpr size_t orientation_tag = 0x0112;
  constexpr size_t entry_size = 12;
  const std::string_view tiff = find_exif(jpeg);
  const auto read = [&](size_t at, size_t width) { return read_integer(tiff, at, width, tiff.starts_with("MM")); };
  const size_t directory = read(4, 4);
  for (size_t i = 0; i < read(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * entry_size;
    if (read(entry, 2) == orientation_tag) return read(entry + 8, 2);
  }
  return 1;
}

Tensor turn_upright(const Tensor& image, size_t orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool flip_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flip_columns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const int64_t height = image.dim(0);
  const int64_t width = image.dim(1);
  const int64_t channels = image.dim(2);
  Tensor upright = Tensor::uninitialized(DType::UInt8, transposed ? Shape{width, height, channels} : image.shape());
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t row = flip_rows ? height - 1 - y : y;
      const int64_t column = flip_columns ? width - 1 - x : x;
      const int64_t target = transposed ? column * height + row : row * width + column;
      std::copy_n(image.bytes() + (y * width + x) * channels, channels, upright.bytes() + target * channels);
    }
  }
  return upright;
}

/// The two source pixels around one target pixel, along one axis.
struct Tap {
  int64_t low = 0;
  int64_t high = 0;
  float high_share = 0;
};

std::vector<Tap> taps(int64_t from, int64_t to) {
  std::vector<Tap> result(to);
  const double step = static_cast<double>(from) / static_cast<double>(to);
  for (int64_t i = 0; i < to; ++i) {
    const double at = std::clamp((static_cast<double>(i) + 0.5) * step - 0.5, 0.0, static_cast<double>(from - 1));
    const auto low = static_cast<int64_t>(at);
    result[i] = {low, std::min(low + 1, from - 1), static_cast<float>(at - std::floor(at))};
  }
  return result;
}

float blend(float low, float high, float high_share) { return low + (high - low) * high_share; }

}  // namespace

Tensor decode_image(std::span<const std::byte> bytes, int channels) {
  const std::string_view content = as_text(bytes);
  const bool is_jpeg = content.starts_with("\xff\xd8");
  // stb knows more formats, whose decoders are less used and less tested.
  if (!is_jpeg && !content.starts_with("\x89PNG")) fail(ErrorCode::InvalidArgument, "not a PNG or JPEG image");
  if (bytes.size() > INT_MAX) fail(ErrorCode::LimitExceeded, "the image is past the limit of 2 GiB");

  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const int size = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &stored_channels) != 0 &&
      int64_t{width} * height > image_pixel_limit) {
    fail(ErrorCode::LimitExceeded, "an image of {}x{} is past the limit of {} pixels", width, height,
         image_pixel_limit);
  }
  const std::shared_ptr<stbi_uc> pixels(stbi_load_from_memory(data, size, &width, &height, &stored_channels, channels),
                                        stbi_image_free);
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    fail(ErrorCode::InvalidArgument, "the image is truncated, damaged or too large ({})",
         reason != nullptr ? reason : "unreadable");
  }
  const Tensor image = Tensor::borrow(DType::UInt8, {height, width, channels}, pixels.get(), pixels);
  return is_jpeg ? turn_upright(image, exif_orientation(content)) : image;
}

Tensor resize_image(const Tensor& image, int64_t height, int64_t width) {
  const int64_t channels = image.dim(2);
  const int64_t row_length = image.dim(1) * channels;
  Tensor resized = Tensor::uninitialized(DType::Float32, {height, width, channels});
  const std::vector<Tap> columns = taps(image.dim(1), width);
  float* out = resized.values<float>().data();
  for (const Tap& row : taps(image.dim(0), height)) {
    const uint8_t* upper = image.values<uint8_t>().data() + row.low * row_length;
    const uint8_t* lower = image.values<uint8_t>().data() + row.high * row_length;
    for (const Tap& column : columns) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t left = column.low * channels + channel;
        const int64_t right = column.high * channels + channel;
        *out++ = blend(blend(upper[left], upper[right], column.high_share),
                       blend(lower[left], lower[right], column.high_share), row.high_share);
      }
    }
  }
  return resized;
}

}  // namespace plumb
