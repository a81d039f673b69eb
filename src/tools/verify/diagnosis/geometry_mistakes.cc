#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "runtime/ops/resize.h"
#include "tools/verify/diagnosis/picture_mistakes.h"

namespace plumb {
namespace {

/// Gives the weights that take `from` pixels to `to`.
using Resizer = std::function<ResizeAxis(int64_t from, int64_t to)>;

Resizer resizer(const Resize& op) {
  return [=](int64_t from, int64_t to) {
    return op.resolve({from}, {}, {}, Tensor::from<int64_t>({1}, Ints{to})).front();
  };
}

ResizeAxis by_area(int64_t from, int64_t to) {
  const double width = static_cast<double>(from) / static_cast<double>(to);
  ResizeAxis axis = {from, to, static_cast<int64_t>(std::ceil(width)) + 1};
  for (int64_t i = 0; i < to; ++i) {
    const double begin = static_cast<double>(i) * width;
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const double pixel = std::floor(begin) + static_cast<double>(tap);
      axis.indices.push_back(std::min(static_cast<int64_t>(pixel), from - 1));
      axis.weights.push_back(std::max(0.0, std::min(pixel + 1, begin + width) - std::max(pixel, begin)) / width);
    }
  }
  return axis;
}

struct Stretch {
  int64_t first = 0;
  int64_t length = 0;
};

/// Takes the rows and columns `from` to those `to`, in a result of the input's size.
struct Mapping {
  std::array<Stretch, 2> from;
  std::array<Stretch, 2> to;
  Resizer resize = resizer({ResizeMode::Linear});
  double bar_pixel = 0;  ///< What the rest of the result holds.
};

Tensor resample_axis(const Tensor& tensor, int axis, int64_t extent, Stretch from, Stretch to, const Resizer& resize) {
  const ResizeAxis taps = resize(from.length, to.length);
  Shape shape = tensor.shape();
  shape[axis] = extent;
  Tensor result = Tensor::zeros(DType::Float64, shape);
  const int64_t inner = contiguous_strides(shape)[axis];
  for (int64_t outer = 0; outer < result.size() / extent / inner; ++outer) {
    for (int64_t i = 0; i < to.length * taps.taps; ++i) {
      const double* in = &tensor.values<double>()[(outer * tensor.dim(axis) + from.first + taps.indices[i]) * inner];
      double* out = &result.values<double>()[(outer * extent + to.first + i / taps.taps) * inner];
      for (int64_t k = 0; k < inner; ++k) out[k] += taps.weights[i] * in[k];
    }
  }
  return result;
}

class Lister {
 public:
  Lister(const Tensor& input, const PictureAxes& axes, const Recipe& recipe, const Tensor& picture)
      : input_(convert(input, DType::Float64)),
        source_(picture ? convert(picture, DType::Float64) : input_),
        axes_(axes),
        recipe_(recipe) {}

  /// As if the picture had this width over its height.
  void add_letterboxes(double aspect, std::initializer_list<double> bar_pixels) {
    const auto [height, width] = extents_of(input_);
    const Stretch rows = {
        0, std::clamp<int64_t>(std::lrint(static_cast<double>(width.length) / aspect), 1, height.length)};
    const Stretch columns = {
        0, std::clamp<int64_t>(std::lrint(static_cast<double>(height.length) * aspect), 1, width.length)};
    if (rows.length == height.length && columns.length == width.length) return;
    for (const double bar_pixel : bar_pixels) {
      for (const bool centred : {true, false}) {
        Mapping mapping = {.from = extents_of(source_), .to = {rows, columns}, .bar_pixel = bar_pixel};
        if (centred) mapping.to = {middle(height, rows.length), middle(width, columns.length)};
        add(mapping, "letterbox",
            format("it was letterboxed to {}x{}, {}, with bars of {:g}, instead of stretched", columns.length,
                   rows.length, centred ? "in the middle" : "in the top left corner", bar_pixel));
      }
    }
  }

  void add_crops() {
    const auto [height, width] = extents_of(source_);
    const std::array<Stretch, 2> whole = extents_of(input_);
    const double zoom = std::min(ratio(height, whole[0]), ratio(width, whole[1]));
    for (const double share : {1.0, 0.875}) {
      const auto kept = [&](Stretch all, Stretch target) {
        return middle(
            all, std::clamp<int64_t>(std::lrint(share * zoom * static_cast<double>(target.length)), 1, all.length));
      };
      add({{kept(height, whole[0]), kept(width, whole[1])}, whole}, "crop",
          "it was cropped to its middle instead of stretched");
    }
  }

  void add_resizers() {
    using enum ResizeMode;
    using enum ResizeCoordinates;
    const std::pair<const char*, Resizer> resizers[] = {
        {"the nearest pixel, as OpenCV does", resizer({Nearest, Asymmetric, ResizeRounding::Floor})},
        {"the nearest pixel, as Pillow does", resizer({Nearest, HalfPixel, ResizeRounding::HalfUp})},
        {"area averaging", by_area},
        {"smoothed bilinear interpolation, as Pillow does",
         resizer({.mode = Linear, .exclude_outside = true, .antialias = true})},
        {"bicubic interpolation, as OpenCV does", resizer({Cubic})},
        {"smoothed bicubic interpolation, as Pillow does",
         resizer({.mode = Cubic, .cubic_coefficient = -0.5, .exclude_outside = true, .antialias = true})},
        {"bilinear interpolation with aligned corners", resizer({Linear, AlignCorners})},
        {"bilinear interpolation without half-pixel centres, as TensorFlow 1 does", resizer({Linear, Asymmetric})}};
    for (const auto& [name, resize] : resizers)
      add({extents_of(source_), extents_of(input_), resize}, "resizer",
          format("it was resized by {}, instead of plain bilinear interpolation", name));
  }

  /// For an input that has bars itself.
  void add_stretch() {
    const std::array<Stretch, 2> whole = extents_of(input_);
    const std::array<Stretch, 2> inside = {between_bars(axes_.row), between_bars(axes_.row + 1)};
    if (std::min(ratio(inside[0], whole[0]), ratio(inside[1], whole[1])) > 0.97) return;
    add({inside, whole}, "letterbox", "it was stretched over the whole input instead of letterboxed");
  }

  double aspect() const { return ratio(extents_of(source_)[1], extents_of(source_)[0]); }

  std::vector<Mistake> found;

 private:
  static double ratio(Stretch a, Stretch b) { return static_cast<double>(a.length) / static_cast<double>(b.length); }
  static Stretch middle(Stretch all, int64_t length) { return {(all.length - length) / 2, length}; }
  std::array<Stretch, 2> extents_of(const Tensor& tensor) const {
    return {{{0, tensor.dim(axes_.row)}, {0, tensor.dim(axes_.row + 1)}}};
  }

  /// Without the lines at either end that are of one colour.
  Stretch between_bars(int axis) const {
    const int64_t extent = input_.dim(axis);
    const int64_t stride = contiguous_strides(input_.shape())[axis];
    std::vector<std::optional<double>> colours(extent * axes_.channels);
    int64_t first = extent - 1;
    int64_t last = 0;
    for (int64_t i = 0; i < input_.size(); ++i) {
      const int64_t line = i / stride % extent;
      std::optional<double>& colour = colours[line * axes_.channels + axes_.channel_at(i)];
      if (!colour) colour = input_.values<double>()[i];
      if (colour == input_.values<double>()[i]) continue;
      first = std::min(first, line);
      last = std::max(last, line);
    }
    return first <= last ? Stretch{first, last - first + 1} : Stretch{0, extent};
  }

  void add(const Mapping& mapping, const char* name, const std::string& message) {
    const auto apply = [mapping, source = source_, axes = axes_, recipe = recipe_](const Tensor& input) {
      Tensor result = source;
      for (const int i : {0, 1})
        result = resample_axis(result, axes.row + i, input.dim(axes.row + i), mapping.from[i], mapping.to[i],
                               mapping.resize);
      const Ints strides = contiguous_strides(input.shape());
      const std::span<double> values = result.values<double>();
      for (int64_t at = 0; at < result.size(); ++at) {
        for (const int i : {0, 1}) {
          const int64_t line = at / strides[axes.row + i] % input.dim(axes.row + i) - mapping.to[i].first;
          if (line < 0 || line >= mapping.to[i].length)
            values[at] = recipe.value_of(mapping.bar_pixel, axes.channel_at(at));
        }
      }
      return result;
    };
    found.push_back({Mistake::Stage::Geometry,
                     0,
                     {"preprocessing", message,
                      "fit the picture to the input in the same way on both sides, as the model was trained", name},
                     apply});
  }

  Tensor input_;
  Tensor source_;
  PictureAxes axes_;
  Recipe recipe_;
};

}  // namespace

std::vector<Mistake> geometry_mistakes(const Tensor& input, const PictureAxes& axes, const Recipe& recipe,
                                       const Tensor& picture) {
  constexpr int64_t fewest_lines = 8;
  if (std::min(input.dim(axes.row), input.dim(axes.row + 1)) < fewest_lines) return {};
  Lister lister(input, axes, recipe, picture);
  if (picture) {
    lister.add_letterboxes(lister.aspect(), {0, 114, 128, 255});
    lister.add_crops();
    lister.add_resizers();
  } else {
    lister.add_stretch();
    for (const double aspect : {4.0 / 3, 1.5, 16.0 / 9, 1.0, 0.75}) lister.add_letterboxes(aspect, {0, 114});
  }
  return std::move(lister.found);
}

}  // namespace plumb
