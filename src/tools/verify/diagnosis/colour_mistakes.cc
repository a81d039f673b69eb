#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "tools/verify/diagnosis/picture_mistakes.h"

namespace plumb {
namespace {

using Stage = Mistake::Stage;
using Pixel = std::array<double, 3>;

Cause swapped_chroma() {
  return {"preprocessing", "it was fed with U and V swapped (NV21 for NV12, or the reverse)",
          "tell the converter which the camera gives: Android's is NV21", "nv21"};
}

Cause wrong_range(bool was_video) {
  return {"preprocessing",
          was_video ? "it was fed in video range (16 to 235), and read as full range"
                    : "it was fed in full range, and read as video range (16 to 235)",
          "tell the converter which range the camera gives", "video_range"};
}

/// A change of BT.601 values, whose chroma is centred on 0.
using YuvChange = Pixel (*)(const Pixel&);
Pixel with_swapped_chroma(const Pixel& yuv) { return {yuv[0], yuv[2], yuv[1]}; }
Pixel to_video_range(const Pixel& yuv) { return {16 + yuv[0] * 219 / 255, yuv[1] * 224 / 255, yuv[2] * 224 / 255}; }
Pixel from_video_range(const Pixel& yuv) { return {(yuv[0] - 16) * 255 / 219, yuv[1] * 255 / 224, yuv[2] * 255 / 224}; }

Pixel through_yuv(Pixel rgb, YuvChange change, bool is_bgr) {
  if (is_bgr) std::swap(rgb[0], rgb[2]);
  const double luma = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
  const auto [y, u, v] = change({luma, (rgb[2] - luma) / 1.772, (rgb[0] - luma) / 1.402});
  rgb = {y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u};
  for (double& value : rgb) value = std::clamp(value, 0.0, 255.0);
  if (is_bgr) std::swap(rgb[0], rgb[2]);
  return rgb;
}

/// Changes the pixels behind an input that `proper` made, and normalises them by `used`. Grey counts as three equal
/// channels.
template <class Change>
auto on_pixels(PictureAxes axes, Recipe proper, Recipe used, Change change) {
  return [=](const Tensor& input) {
    Tensor result = input.clone();
    const std::span<double> values = result.values<double>();
    for (int64_t i = 0; i < result.size(); ++i) {
      if (axes.channel_at(i) != 0) continue;
      Pixel pixel;
      for (int64_t c = 0; c < 3; ++c)
        pixel[c] = proper.pixel_of(values[i + c % axes.channels * axes.channel_stride], c % axes.channels);
      pixel = change(pixel);
      for (int64_t c = 0; c < axes.channels; ++c) values[i + c * axes.channel_stride] = used.value_of(pixel[c], c);
    }
    return result;
  };
}

void add_normalisations(const PictureAxes& axes, const Recipe& proper, std::vector<Mistake>& mistakes) {
  std::vector<Recipe> tried = {proper};
  for (const Recipe& used :
       {raw_pixels, Recipe::uniform(0, 255), Recipe{proper.mean, raw_pixels.deviation},
        Recipe{raw_pixels.mean, proper.deviation}, Recipe::uniform(127.5, 127.5), imagenet_recipe}) {
    if (std::ranges::find(tried, used) != tried.end()) continue;
    tried.push_back(used);
    mistakes.push_back(
        {Stage::Normalisation,
         0,
         {"preprocessing",
          format("it was fed without its normalisation: as {} instead of {}", to_text(used), to_text(proper)),
          format("feed {}, or give the converter this mean and scale", to_text(proper)), "normalisation"},
         on_pixels(axes, proper, used, std::identity())});
  }
}

}  // namespace

std::vector<Mistake> colour_mistakes(const Tensor& input, const PictureAxes& axes, const std::vector<Recipe>& recipes) {
  std::vector<Mistake> mistakes;
  const auto add_reversal = [&](const Recipe& recipe) {
    mistakes.push_back({Stage::ChannelOrder,
                        0,
                        {"preprocessing", "it was fed with red and blue swapped (BGR for RGB, or the reverse)",
                         "swap the first and third channel; OpenCV reads images as BGR", "bgr"},
                        on_pixels(axes, recipe, recipe, [](const Pixel& pixel) {
                          return Pixel{pixel[2], pixel[1], pixel[0]};
                        })});
  };
  if (axes.channels == 3) add_reversal(raw_pixels);
  for (const Recipe& recipe : recipes) {
    if (axes.channels == 3 && recipe != Recipe::uniform(recipe.mean[0], recipe.deviation[0])) add_reversal(recipe);
    if (is_float(input.dtype())) add_normalisations(axes, recipe, mistakes);
  }
  if (recipes.empty()) return mistakes;
  const auto add_yuv = [&](Cause cause, YuvChange change, bool is_bgr) {
    mistakes.push_back({Stage::Colour, 0, std::move(cause),
                        on_pixels(axes, recipes[0], recipes[0],
                                  [=](const Pixel& pixel) { return through_yuv(pixel, change, is_bgr); })});
  };
  for (const bool is_bgr : {false, true}) {
    if (axes.channels == 3) add_yuv(swapped_chroma(), with_swapped_chroma, is_bgr);
  }
  add_yuv(wrong_range(true), to_video_range, false);
  add_yuv(wrong_range(false), from_video_range, false);
  return mistakes;
}

std::vector<Mistake> frame_mistakes(PixelFormat format) {
  using enum PixelFormat;
  if (format != Nv12 && format != Nv12Video && format != Nv21 && format != Nv21Video) return {};
  const auto on_frames = [](YuvChange change) {
    return [=](const Tensor& input) {
      Tensor result = input.clone();
      const std::span<double> bytes = result.values<double>();
      const int64_t frame = input.dim(-2) * input.dim(-1);
      for (int64_t i = 0; i + 1 < input.size(); i += 2) {
        if (i % frame < frame / 3 * 2) {
          for (double& luma : bytes.subspan(i, 2)) luma = change({luma})[0];
        } else {
          const Pixel yuv = change({0, bytes[i] - 128, bytes[i + 1] - 128});
          bytes[i] = yuv[1] + 128;
          bytes[i + 1] = yuv[2] + 128;
        }
      }
      return result;
    };
  };
  return {{Stage::ChannelOrder, 0, swapped_chroma(), on_frames(with_swapped_chroma)},
          {Stage::Colour, 0, wrong_range(true), on_frames(to_video_range)},
          {Stage::Colour, 0, wrong_range(false), on_frames(from_video_range)}};
}

}  // namespace plumb
