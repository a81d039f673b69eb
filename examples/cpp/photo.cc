#include "photo.h"

#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <stdexcept>

Photo::Photo(const std::string& path) {
  uint8_t* pixels = stbi_load(path.c_str(), &width_, &height_, nullptr, 3);
  if (pixels == nullptr) throw std::runtime_error("cannot read '" + path + "': " + stbi_failure_reason());
  bytes_.assign(pixels, pixels + size_t{3} * width_ * height_);
  stbi_image_free(pixels);
}

size_t Photo::offset(int column, int row) const {
  return 3 * (static_cast<size_t>(std::clamp(row, 0, height_ - 1)) * width_ + std::clamp(column, 0, width_ - 1));
}

float Photo::sample(float x, float y, int channel) const {
  x = x * width_ - 0.5F;
  y = y * height_ - 0.5F;
  const int column = std::floor(x);
  const int row = std::floor(y);
  const auto along = [&](int line) {
    return std::lerp(bytes_[offset(column, line) + channel], bytes_[offset(column + 1, line) + channel], x - column);
  };
  return std::lerp(along(row), along(row + 1), y - row);
}

void Photo::draw(const Box& box) {
  constexpr uint8_t green[] = {0, 255, 0};
  const int stroke = std::max(2, std::min(width_, height_) / 200);
  const int left = std::lround(box.left * width_);
  const int right = std::lround(box.right * width_);
  const int top = std::lround(box.top * height_);
  const int bottom = std::lround(box.bottom * height_);
  for (int row = top; row < bottom; ++row) {
    for (int column = left; column < right; ++column) {
      const int from_edge = std::min({column - left, right - 1 - column, row - top, bottom - 1 - row});
      if (from_edge < stroke) std::copy_n(green, 3, &bytes_[offset(column, row)]);
    }
  }
}

void Photo::save(const std::string& path) const {
  std::string name = path;
  for (char& letter : name) letter = std::tolower(static_cast<unsigned char>(letter));
  const bool jpeg = name.ends_with(".jpg") || name.ends_with(".jpeg");
  if (!jpeg && !name.ends_with(".png")) throw std::runtime_error("'" + path + "' must end in .png or .jpg");
  const int written = jpeg ? stbi_write_jpg(path.c_str(), width_, height_, 3, bytes_.data(), /*quality=*/90)
                           : stbi_write_png(path.c_str(), width_, height_, 3, bytes_.data(), 3 * width_);
  if (written == 0) throw std::runtime_error("cannot write '" + path + "'");
}
