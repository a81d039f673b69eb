#include "compiler/files/tiff.h"

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string>

#include "compiler/files/exif.h"
#include "compiler/files/pixels.h"

namespace plumb {
namespace {

/// A file in memory, opened by libtiff.
class TiffFile {
 public:
  explicit TiffFile(std::string_view content) : content_(content) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t{1} << 30);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_first, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_first, &warning_);
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "rm", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->content_.size(); }, nullptr, nullptr,
        options.get()));
    check(tiff_ != nullptr);
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  void check(bool succeeded) const {
    if (!succeeded) refuse_damaged_picture(error_.empty() ? "its header is wrong" : error_);
  }
  template <class T>
  int64_t field(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

 private:
  static int keep_first(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* pattern, va_list values) {
    std::array<char, 200> text{};
    auto& message = *static_cast<std::string*>(kept);
    if (message.empty() && std::vsnprintf(text.data(), text.size(), pattern, values) > 0) message = text.data();
    return 1;
  }
  static tmsize_t read(thandle_t handle, void* to, tmsize_t count) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (self.position_ >= self.content_.size()) return 0;
    const size_t copied = self.content_.copy(static_cast<char*>(to), count, self.position_);
    self.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& self = *static_cast<TiffFile*>(handle);
    return self.position_ = offset + (origin == SEEK_CUR   ? self.position_
                                      : origin == SEEK_END ? self.content_.size()
                                                           : 0);
  }

  std::string_view content_;
  toff_t position_ = 0;
  std::string error_;
  std::string warning_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

/// As they are stored. libtiff's own conversion would drop the low byte of 16 bits, and darken by the alpha.
void read_samples(const TiffFile& file, Tensor& pixels) {
  const int64_t height = pixels.dim(0);
  const int64_t width = pixels.dim(1);
  const bool is_tiled = TIFFIsTiled(file.get()) != 0;
  const int64_t rows = is_tiled ? file.field<uint32_t>(TIFFTAG_TILELENGTH)
                                : std::min(height, file.field<uint32_t>(TIFFTAG_ROWSPERSTRIP));
  const int64_t columns = is_tiled ? file.field<uint32_t>(TIFFTAG_TILEWIDTH) : width;
  file.check(rows > 0 && columns > 0);
  check_pixel_count(columns, rows);
  const int64_t planes = file.field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? pixels.dim(2) : 1;
  const int64_t run = pixels.dim(2) / planes * static_cast<int64_t>(size_of(pixels.dtype()));
  Tensor block = Tensor::uninitialized(DType::UInt8, {rows, columns, run});
  const auto decode = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  uint32_t number = 0;
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t top = 0; top < height; top += rows) {
      const int64_t kept_rows = std::min(rows, height - top);
      for (int64_t left = 0; left < width; left += columns) {
        file.check(decode(file.get(), number++, block.bytes(), block.size()) >= kept_rows * columns * run);
        for (int64_t i = 0; i < kept_rows * columns; ++i) {
          const int64_t pixel = (top + i / columns) * width + left + i % columns;
          if (left + i % columns < width)
            std::copy_n(block.bytes() + i * run, run, pixels.bytes() + (pixel * planes + plane) * run);
        }
      }
    }
  }
}

/// For palettes, single bits, YCbCr and CMYK.
void read_as_rgba(const TiffFile& file, Tensor& pixels, int orientation) {
  std::array<char, 1024> reason{};
  if (TIFFRGBAImageOK(file.get(), reason.data()) == 0) refuse_damaged_picture(reason.data());
  // Asking for the file's own orientation keeps the rows as they are stored. A pixel's lowest byte is its red.
  file.check(TIFFReadRGBAImageOriented(file.get(), pixels.dim(1), pixels.dim(0),
                                       reinterpret_cast<uint32_t*>(pixels.bytes()), orientation, 1) != 0);
}

}  // namespace

bool is_tiff(std::string_view file) {
  const size_t version = read_integer(file, 2, 2, file.starts_with("MM"));
  return (file.starts_with("II") || file.starts_with("MM")) &&
         (version == TIFF_VERSION_CLASSIC || version == TIFF_VERSION_BIG);
}

Tensor decode_tiff(std::string_view content) {
  const TiffFile file(content);
  const int64_t width = file.field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const int64_t height = file.field<uint32_t>(TIFFTAG_IMAGELENGTH);
  file.check(width > 0 && height > 0);
  check_pixel_count(width, height);
  if (file.field<uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT)
    refuse_damaged_picture("its samples are floats or have a sign, which a .npy file can hold");
  const int64_t bits = file.field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int64_t channels = file.field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const int64_t colours = file.field<uint16_t>(TIFFTAG_PHOTOMETRIC);
  const auto orientation = static_cast<int>(file.field<uint16_t>(TIFFTAG_ORIENTATION));
  const bool is_plain = (bits == 8 || bits == 16) && ((colours == PHOTOMETRIC_MINISBLACK && channels <= 2) ||
                                                      (colours == PHOTOMETRIC_RGB && (channels == 3 || channels == 4)));
  Tensor pixels = Tensor::uninitialized(is_plain && bits == 16 ? DType::UInt16 : DType::UInt8,
                                        {height, width, is_plain ? channels : 4});
  if (is_plain) {
    read_samples(file, pixels);
  } else {
    read_as_rgba(file, pixels, orientation);
  }
  return turn_upright(pixels, orientation);
}

}  // namespace plumb
