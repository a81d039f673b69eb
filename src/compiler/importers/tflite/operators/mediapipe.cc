#include <algorithm>
#include <cfloat>

#include "compiler/importers/formulas.h"
#include "compiler/importers/tflite/custom_options.h"
#include "compiler/importers/tflite/operator_table.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/sampling.h"

// MediaPipe's custom operators. Their images are NHWC.
namespace plumb::tflite {
namespace {

/// The options are the bytes of a TfLitePoolParams.
struct PoolOptions {
  bool pads = false;
  Ints strides;
  Ints kernel;
  int32_t activation = 0;

  explicit PoolOptions(const TfliteNode& node) {
    enum { Padding, StrideWidth, StrideHeight, FilterWidth, FilterHeight, Activation };
    enum { Same = 1 };
    constexpr int64_t most_taps = 1024;
    const auto option = [&](size_t i) { return load<int32_t>(node.def().custom_options, i * sizeof(int32_t)); };
    pads = option(Padding) == Same;
    strides = {option(StrideHeight), option(StrideWidth)};
    kernel = {option(FilterHeight), option(FilterWidth)};
    activation = option(Activation);
    require(std::min({strides[0], strides[1], kernel[0], kernel[1]}) > 0 && kernel[0] * kernel[1] <= most_taps,
            "it cannot have a window of {} with the strides {}", kernel, strides);
  }

  /// Along the height (0) or the width (1), before the first of `windows` windows over `pixels`.
  Expr padding(int axis, Expr pixels, Expr windows) const {
    return maximum((windows - 1) * strides[axis] + kernel[axis] - pixels, 0) / 2;
  }

  Expr activated(Expr x) const {
    enum { Relu = 1, ReluN1To1, Relu6 };
    if (activation == Relu) return x.unary(UnaryKind::Relu);
    if (activation == ReluN1To1) return x.unary(UnaryKind::Clip, -1, 1);
    return activation == Relu6 ? x.unary(UnaryKind::Clip, 0, 6) : x;
  }
};

/// The second result is the place of each maximum in its window, plus 0.1 so that it survives a cast to an integer.
Results max_pool_with_argmax(const TfliteNode& node) {
  const PoolOptions options(node);
  Expr x = node.real(0);
  Expr spans[2];
  for (const int axis : {0, 1}) {
    const Expr pixels = x.extent(axis + 1);
    const int64_t stride = options.strides[axis];
    const Expr windows = (pixels + (stride - (options.pads ? 1 : options.kernel[axis]))) / stride;
    const Expr before = options.padding(axis, pixels, windows);
    spans[axis] = (windows - 1) * stride + 1;
    x = x.pad(axis + 1, before, maximum(spans[axis] + (options.kernel[axis] - 1) - pixels - before, 0), -FLT_MAX);
  }
  Expr largest = x.number(-FLT_MAX);
  Expr place = x.number(0.1);
  for (int64_t tap = 0; tap < options.kernel[0] * options.kernel[1]; ++tap) {
    const int64_t row = tap / options.kernel[1];
    const int64_t column = tap % options.kernel[1];
    const Expr value =
        x.slice(1, row, spans[0] + row, options.strides[0]).slice(2, column, spans[1] + column, options.strides[1]);
    const Expr wins = value > largest;
    largest = where(wins, value, largest);
    place = where(wins, x.number(static_cast<float>(tap) + 0.1F), place);
  }
  return Exprs{options.activated(largest), place};
}

Results max_unpool(const TfliteNode& node) {
  const PoolOptions options(node);
  const Expr x = node.real(0);
  const Expr place = node.real(1).cast(DType::Int32);
  const Expr height = x.extent(1) * options.kernel[0];
  const Expr width = x.extent(2) * options.kernel[1];
  const auto narrow = [](Expr extent) { return extent.cast(DType::Int32); };
  const auto starts = [&](int axis, Expr pixels) {
    const Expr windows = x.extent(axis + 1);
    return narrow(windows.iota() * options.strides[axis] - options.padding(axis, pixels, windows))
        .with_trailing_axes(2 - axis);
  };
  const Expr pixel =
      (starts(0, height) + place / options.kernel[1]) * narrow(width) + starts(1, width) + place % options.kernel[1];
  const Extents as_list = {x.extent(0), x.extent(1) * x.extent(2), x.extent(3)};
  return x.number(0)
      .expand({x.extent(0), height * width, x.extent(3)})
      .apply(ScatterElements{1}, {pixel.view(as_list), x.view(as_list)})
      .view({x.extent(0), height, width, x.extent(3)});
}

/// (width, height), as floats.
Expr image_size(Expr image) { return image.shape(1, 3).flip(0).cast(DType::Float32); }

/// Bilinear, at `points` [N, H, W, 2] in pixels. All is 0 around the image.
Expr sample(Expr image, Expr points) {
  const Expr grid = (points * 2 + 1) / image_size(image) - 1;
  return image.transpose({0, 3, 1, 2}).apply(GridSample{}, {grid}).transpose({0, 2, 3, 1});
}

Results resampler(const TfliteNode& node) { return sample(node.real(0), node.real(1)); }

/// A custom operator's options, which are a map.
class NamedOptions {
 public:
  explicit NamedOptions(const TfliteNode& node) : all_(read_custom_options(node.def().custom_options)) {}

  const Attribute* find(std::string_view name) const {
    const auto found = std::ranges::find(all_, name, &Attribute::name);
    return found == all_.end() || found->reals.empty() ? nullptr : &*found;
  }
  const Attribute& get(std::string_view name) const {
    if (find(name) == nullptr) unsupported("it lacks the option '{}'; only its version 2 is supported", name);
    return *find(name);
  }
  int64_t integer(std::string_view name) const { return get(name).integers[0]; }
  double real(std::string_view name) const { return get(name).reals[0]; }

 private:
  std::vector<Attribute> all_;
};

/// `points` [..., 2] under a 4x4 matrix, with z = 0.
Expr transformed(Expr points, Expr matrix) {
  const Expr rows = matrix.reshape({4, 4}).slice(0, 0, 2);
  return matmul(points, rows.slice(1, 0, 2).transpose({1, 0})) + rows.at(1, 3);
}

Results transform_landmarks(const TfliteNode& node) {
  if (NamedOptions(node).find("dimensions") != nullptr) unsupported("only its version 2 is supported");
  const Expr landmarks = node.real(0);
  return concat({transformed(landmarks.slice(-1, 0, 2), node.real(1)), landmarks.slice(-1, 2, INT64_MAX)}, -1);
}

Results transform_image(const TfliteNode& node) {
  const NamedOptions options(node);
  const Expr image = node.real(0);
  const Extents size = {1, options.integer("output_height"), options.integer("output_width")};
  const auto centres = [&](int axis) { return image.ints({size[axis].number}).iota().cast(DType::Float32) + 0.5; };
  const Expr pixels = stack({centres(2).expand(size), centres(1).unsqueeze({1}).expand(size)}, 3);
  const Expr points = transformed(pixels, node.real(1)) - 0.5;
  const Exprs outside = ((points < 0) | (points > image_size(image) - 1)).split(3, 2);
  return where(outside[0] | outside[1], image.number(0), sample(image, points));
}

/// The matrix that maps an upright crop onto the box around some landmarks, turned so that two of them lie level.
Results landmarks_to_matrix(const TfliteNode& node) {
  const NamedOptions options(node);
  const Expr points = node.real(0).reshape({-1, 3}).slice(1, 0, 2);
  const Expr line =
      points.at(0, options.integer("right_rotation_idx")) - points.at(0, options.integer("left_rotation_idx"));
  const double target =
      options.find("target_rotation_radians") != nullptr ? options.real("target_rotation_radians") : 0;
  const Expr angle = target - angle_of(line.at(0, 1), line.at(0, 0));
  const Expr cos = angle.unary(UnaryKind::Cos);
  const Expr sin = angle.unary(UnaryKind::Sin);
  const Expr back = stack({cos, sin, 0 - sin, cos}, 0).reshape({2, 2});
  const Expr turned = matmul(points.gather(0, points.ints(options.get("subset_idxs").integers)), back);
  const Expr low = turned.reduce(ReduceKind::Min, {0});
  const Expr high = turned.reduce(ReduceKind::Max, {0});
  const auto floats = [&](const Shape& shape, const std::vector<double>& values) {
    return points.constant(Tensor::from(shape, values)).cast(DType::Float32);
  };
  const Expr crop = floats({2}, {options.real("output_width"), options.real("output_height")});
  const Expr size = (high - low) * floats({2}, {options.real("scale_x"), options.real("scale_y")});
  const Expr corner = matmul(back, ((low + high - size) / 2).reshape({2, 1}));
  const Expr upper = concat({back * (size / crop), floats({2, 1}, {0, 0}), corner}, 1);
  return concat({upper, floats({2, 4}, {0, 0, 1, 0, 0, 0, 0, 1})}, 0).reshape({1, 4, 4});
}

constexpr SourceOperator operators[] = {
    {"Landmarks2TransformMatrix", landmarks_to_matrix},
    {"MaxPoolingWithArgmax2D", max_pool_with_argmax},
    {"MaxUnpooling2D", max_unpool},
    {"Resampler", resampler},
    {"TransformLandmarks", transform_landmarks},
    {"TransformTensorBilinear", transform_image},
};

}  // namespace

Family mediapipe_operators() { return operators; }

}  // namespace plumb::tflite
