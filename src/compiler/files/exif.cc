#include "compiler/files/exif.h"

#include <algorithm>

namespace plumb {
namespace {

constexpr std::string_view exif_mark("Exif\0\0", 6);

std::string_view jpeg_exif(std::string_view jpeg) {
  constexpr size_t exif_segment = 0xffe1;
  constexpr size_t start_of_scan = 0xffda;
  for (size_t at = 2; at + 4 <= jpeg.size() && jpeg[at] == '\xff';) {
    const size_t kind = read_integer(jpeg, at, 2, true);
    const size_t length = read_integer(jpeg, at + 2, 2, true);
    if (kind == start_of_scan || length < 2) break;
    const std::string_view content = jpeg.substr(at + 4, length - 2);
    if (kind == exif_segment && content.starts_with(exif_mark)) return content;
    at += 2 + length;
  }
  return {};
}

/// A chunk is a length, a name, the content and a checksum.
std::string_view png_exif(std::string_view png) {
  for (size_t at = 8; at + 8 <= png.size();) {
    const size_t length = std::min(read_integer(png, at, 4, true), png.size());
    if (png.substr(at + 4, 4) == "eXIf") return png.substr(at + 8, length);
    at += 12 + length;
  }
  return {};
}

/// A chunk is a name, a length and the content, padded to an even size.
std::string_view webp_exif(std::string_view webp) {
  for (size_t at = 12; at + 8 <= webp.size();) {
    const size_t length = std::min(read_integer(webp, at + 4, 4, false), webp.size());
    if (webp.substr(at, 4) == "EXIF") return webp.substr(at + 8, length);
    at += 8 + length + length % 2;
  }
  return {};
}

}  // namespace

size_t exif_orientation(std::string_view file) {
  constexpr size_t orientation_tag = 0x0112;
  constexpr size_t entry_size = 12;
  std::string_view tiff = file.starts_with("\x89PNG") ? png_exif(file)
                          : file.starts_with("RIFF")  ? webp_exif(file)
                                                      : jpeg_exif(file);
  if (tiff.starts_with(exif_mark)) tiff.remove_prefix(exif_mark.size());
  const auto read = [&](size_t at, size_t width) { return read_integer(tiff, at, width, tiff.starts_with("MM")); };
  const size_t directory = read(4, 4);
  for (size_t i = 0; i < read(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * entry_size;
    if (read(entry, 2) == orientation_tag) return read(entry + 8, 2);
  }
  return 1;
}

size_t read_integer(std::string_view bytes, size_t at, size_t width, bool big_endian) {
  if (at > bytes.size() || width > bytes.size() - at) return 0;
  size_t value = 0;
  for (size_t i = 0; i < width; ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[at + (big_endian ? i : width - 1 - i)]);
  return value;
}

Tensor turn_upright(const Tensor& image, size_t orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool flip_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flip_columns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const int64_t height = image.dim(0);
  const int64_t width = image.dim(1);
  const int64_t channels = image.dim(2);
  const int64_t pixel_bytes = channels * static_cast<int64_t>(size_of(image.dtype()));
  Tensor upright = Tensor::uninitialized(image.dtype(), transposed ? Shape{width, height, channels} : image.shape());
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t row = flip_rows ? height - 1 - y : y;
      const int64_t column = flip_columns ? width - 1 - x : x;
      const int64_t target = transposed ? column * height + row : row * width + column;
      std::copy_n(image.bytes() + (y * width + x) * pixel_bytes, pixel_bytes, upright.bytes() + target * pixel_bytes);
    }
  }
  return upright;
}

}  // namespace plumb
