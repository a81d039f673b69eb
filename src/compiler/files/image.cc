#include "compiler/files/image.h"

#include <stb/stb_image.h>
#include <webp/decode.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

#include "compiler/files/exif.h"
#include "compiler/files/netpbm.h"
#include "compiler/files/pixels.h"
#include "compiler/files/text.h"
#include "compiler/files/tiff.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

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

template <class Sample>
void resize_into(float* out, const Tensor& image, int64_t height, int64_t width) {
  const int64_t channels = image.dim(2);
  const int64_t row_length = image.dim(1) * channels;
  const std::vector<Tap> columns = taps(image.dim(1), width);
  for (const Tap& row : taps(image.dim(0), height)) {
    const Sample* upper = image.values<Sample>().data() + row.low * row_length;
    const Sample* lower = image.values<Sample>().data() + row.high * row_length;
    for (const Tap& column : columns) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t left = column.low * channels + channel;
        const int64_t right = column.high * channels + channel;
        *out++ = blend(blend(upper[left], upper[right], column.high_share),
                       blend(lower[left], lower[right], column.high_share), row.high_share);
      }
    }
  }
}

bool is_webp(std::string_view file) {
  return file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP";
}

/// Text may begin with "BM" too, but not go on with the size of a header.
bool is_bmp(std::string_view file) {
  const size_t header_bytes = read_integer(file, 14, 4, false);
  return file.starts_with("BM") && header_bytes >= 12 && header_bytes <= 124;
}

/// stb would make the missing rows black.
void check_bmp_is_whole(std::string_view file, int64_t width, int64_t height) {
  const bool has_short_header = read_integer(file, 14, 4, false) == 12;
  const size_t pixel_bits = read_integer(file, has_short_header ? 24 : 28, 2, false);
  const size_t row_bytes = (width * pixel_bits + 31) / 32 * 4;
  if (file.size() + 3 < read_integer(file, 10, 4, false) + row_bytes * height)
    refuse_damaged_picture("rows are missing");
}

Tensor decode_with_stb(std::string_view file, int channels) {
  const auto* data = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  // A BMP whose rows run downwards has a negative height.
  if (stbi_info_from_memory(data, size, &width, &height, &stored_channels) != 0)
    check_pixel_count(width, std::abs(int64_t{height}));
  const bool has_16_bits = stbi_is_16_bit_from_memory(data, size) != 0;
  void* decoded = nullptr;
  if (has_16_bits) {
    decoded = stbi_load_16_from_memory(data, size, &width, &height, &stored_channels, channels);
  } else {
    decoded = stbi_load_from_memory(data, size, &width, &height, &stored_channels, channels);
  }
  if (decoded == nullptr)
    refuse_damaged_picture(stbi_failure_reason() != nullptr ? stbi_failure_reason() : "unreadable");
  const std::shared_ptr<void> pixels(decoded, stbi_image_free);
  if (is_bmp(file)) check_bmp_is_whole(file, width, height);
  return Tensor::borrow(has_16_bits ? DType::UInt16 : DType::UInt8, {height, width, channels}, decoded, pixels);
}

Tensor decode_webp(std::string_view file, int channels) {
  const auto* data = reinterpret_cast<const uint8_t*>(file.data());
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data, file.size(), &width, &height) != 0) check_pixel_count(width, height);
  const auto decode = channels == 4 ? WebPDecodeRGBA : WebPDecodeRGB;
  const std::shared_ptr<uint8_t> pixels(decode(data, file.size(), &width, &height), WebPFree);
  if (!pixels) refuse_damaged_picture("it is no whole, still WebP");
  const Tensor colour = Tensor::borrow(DType::UInt8, {height, width, std::max(channels, 3)}, pixels.get(), pixels);
  return with_channels(colour, channels);
}

}  // namespace

bool looks_like_picture(std::span<const std::byte> bytes) {
  const std::string_view file = as_text(bytes);
  return file.starts_with("\xff\xd8\xff") || file.starts_with("\x89PNG") || is_bmp(file) || is_webp(file) ||
         is_netpbm(file) || is_tiff(file);
}

Tensor decode_image(std::span<const std::byte> bytes, int channels) {
  // stb knows more formats, whose decoders are less used and less tested.
  if (!looks_like_picture(bytes)) fail(ErrorCode::InvalidArgument, "not a {} image", picture_formats);
  if (bytes.size() > INT_MAX) fail(ErrorCode::LimitExceeded, "the image is past the limit of 2 GiB");
  const std::string_view file = as_text(bytes);
  if (is_netpbm(file)) return with_channels(decode_netpbm(file), channels);
  if (is_tiff(file)) return with_channels(decode_tiff(file), channels);
  return turn_upright(is_webp(file) ? decode_webp(file, channels) : decode_with_stb(file, channels),
                      exif_orientation(file));
}

Tensor resize_image(const Tensor& image, int64_t height, int64_t width) {
  Tensor resized = Tensor::uninitialized(DType::Float32, {height, width, image.dim(2)});
  const auto resize = image.dtype() == DType::UInt16 ? resize_into<uint16_t> : resize_into<uint8_t>;
  resize(resized.values<float>().data(), image, height, width);
  return resized;
}

}  // namespace plumb
