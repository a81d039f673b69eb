#include "compiler/files/image.h"

#include <stb/stb_image.h>
#include <webp/decode.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

#include "compiler/files/exif.h"
#include "compiler/files/frame_place.h"
#include "compiler/files/netpbm.h"
#include "compiler/files/pixels.h"
#include "compiler/files/text.h"
#include "compiler/files/tiff.h"
#include "runtime/core/check.h"

namespace plumb {
namespace {

double blend(double low, double high, double high_share) { return low + (high - low) * high_share; }

template <class Sample>
void resize_into(Tensor& resized, const Tensor& image, const FramePlace& place) {
  const int64_t channels = image.dim(2);
  const int64_t row_length = image.dim(1) * channels;
  const int64_t first = std::max<int64_t>(place.left, 0);
  std::vector<FrameTap> columns;
  for (int64_t x = first; x < std::min(place.left + place.width, resized.dim(1)); ++x)
    columns.push_back(FrameTap::of(x - place.left, image.dim(1), place.width));
  for (int64_t y = std::max<int64_t>(place.top, 0); y < std::min(place.top + place.height, resized.dim(0)); ++y) {
    const FrameTap row = FrameTap::of(y - place.top, image.dim(0), place.height);
    const Sample* upper = image.values<Sample>().data() + row.low * row_length;
    const Sample* lower = image.values<Sample>().data() + row.high * row_length;
    float* out = resized.values<float>().data() + (y * resized.dim(1) + first) * channels;
    for (const FrameTap& column : columns) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t left = column.low * channels + channel;
        const int64_t right = column.high * channels + channel;
        *out++ = static_cast<float>(blend(blend(upper[left], upper[right], column.high_share),
                                          blend(lower[left], lower[right], column.high_share), row.high_share));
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

Tensor resize_image(const Tensor& image, const Shape& sides, Resizing resize, double pad_value) {
  const bool has_16_bits = image.dtype() == DType::UInt16;
  Tensor resized = Tensor::uninitialized(DType::Float32, {sides[0], sides[1], image.dim(2)});
  std::ranges::fill(resized.values<float>(), static_cast<float>(has_16_bits ? pad_value * 257 : pad_value));
  const FramePlace place = place_frame(resize, {image.dim(0), image.dim(1)}, sides);
  (has_16_bits ? resize_into<uint16_t> : resize_into<uint8_t>)(resized, image, place);
  return resized;
}

}  // namespace plumb
