#pragma once

// An input read as a picture, and the usual ways to normalise one.

#include <array>
#include <optional>

#include "compiler/files/image_input.h"

namespace plumb {

/// value = (pixel - mean) / deviation, on pixels from 0 to 255.
struct Recipe {
  std::array<double, 3> mean;
  std::array<double, 3> deviation;

  static constexpr Recipe uniform(double mean, double deviation) {
    return {{mean, mean, mean}, {deviation, deviation, deviation}};
  }
  double value_of(double pixel, int64_t channel) const { return (pixel - mean[channel]) / deviation[channel]; }
  double pixel_of(double value, int64_t channel) const { return value * deviation[channel] + mean[channel]; }
  bool operator==(const Recipe&) const = default;
};

constexpr Recipe raw_pixels = Recipe::uniform(0, 1);
constexpr Recipe imagenet_recipe = {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}};

std::string to_text(const Recipe& recipe);

/// Where the channels, rows and columns of a tensor lie.
struct PictureAxes {
  int channel = 0;
  int row = 0;  ///< The columns follow.
  int64_t channels = 1;
  int64_t channel_stride = 1;

  /// For one channel or three, before or after the last two other axes.
  static std::optional<PictureAxes> of(const Shape& shape);
  int64_t channel_at(int64_t position) const { return position / channel_stride % channels; }
};

/// The recipes that could have made this input, the likeliest first.
std::vector<Recipe> possible_recipes(const Tensor& input, const PictureAxes& axes, const ImageOptions& image);

}  // namespace plumb
