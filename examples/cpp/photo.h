#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Edges as shares of a photograph's width and height.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

/// Rows of RGB bytes.
class Photo {
 public:
  /// Reads a PNG or JPEG file.
  explicit Photo(const std::string& path);

  int width() const { return width_; }
  int height() const { return height_; }
  /// Interpolates at a point that is given like the edges of a `Box`.
  float sample(float x, float y, int channel) const;

  void draw(const Box& box);
  /// Writes JPEG or PNG, as the name's extension says.
  void save(const std::string& path) const;

 private:
  /// Of the nearest pixel that exists.
  size_t offset(int column, int row) const;

  int width_ = 0;
  int height_ = 0;
  std::vector<uint8_t> bytes_;
};
