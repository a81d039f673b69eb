#include "runtime/ops/resize.h"

#include <algorithm>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

/// How one axis is scaled, and which part of it is wanted.
struct Scaling {
  int64_t input = 0;
  int64_t output = 0;
  double scale = 1;
  double roi_start = 0;
  double roi_end = 1;
};

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

/// The product is a float32 one, as in ONNX Runtime, so that 10 x 0.7 is 7. `bias` is added before rounding down.
int64_t scaled_extent(int64_t extent, double scale, double bias) {
  if (extent == unknown_dim || scale == 1) return extent;
  const double product = static_cast<float>(extent) * static_cast<float>(scale) + bias;
  if (!(product <= limits::memory_bytes)) {
    fail(ErrorCode::LimitExceeded, "an extent of {} scaled by {} is larger than any tensor", extent, scale);
  }
  return static_cast<int64_t>(product);
}

void apply_scales(std::vector<Scaling>& scalings, const Ints& axes, const std::vector<double>& scales) {
  for (size_t i = 0; i < axes.size(); ++i) {
    Scaling& scaling = scalings[axes[i]];
    require(scales[i] > 0, "a scale must be positive, but is {}", scales[i]);
    scaling.scale = scales[i];
    scaling.output = scaled_extent(scaling.input, scales[i], 0);
  }
}

void apply_sizes(std::vector<Scaling>& scalings, const Ints& axes, const Ints& sizes, ResizeAspect aspect) {
  require(is_static(sizes), "the sizes {} must not be negative", sizes);
  bool known = true;
  double common = aspect == ResizeAspect::NotLarger ? HUGE_VAL : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    Scaling& scaling = scalings[axes[i]];
    require(scaling.input != 0 || sizes[i] == 0, "cannot resize an empty axis to {}", sizes[i]);
    known = known && scaling.input != unknown_dim;
    scaling.output = sizes[i];
    scaling.scale = scaling.input > 0 ? ratio(sizes[i], scaling.input) : 1;
    common = aspect == ResizeAspect::NotLarger ? std::min(common, scaling.scale) : std::max(common, scaling.scale);
  }
  if (aspect == ResizeAspect::Stretch) return;
  for (const int64_t axis : axes) {
    scalings[axis].scale = common;
    scalings[axis].output = known ? scaled_extent(scalings[axis].input, common, 0.5) : unknown_dim;
  }
}

/// The axes that the operands describe, none negative.
Ints resized_axes(const Resize& op, int rank) {
  if (op.axes.empty()) return identity_permutation(rank);
  distinct_axis_set(op.axes, rank);
  Ints axes = op.axes;
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  return axes;
}

/// `target` holds scales if it has floats, and otherwise sizes.
std::vector<Scaling> scalings_of(const Resize& op, const Shape& shape, const Ints& axes, const Tensor& target) {
  require(target.size() == std::ssize(axes), "{} axes are resized, but the scales or sizes are {}", axes.size(),
          target);
  std::vector<Scaling> scalings(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) scalings[axis] = {shape[axis], shape[axis]};
  if (is_float(target.dtype())) {
    apply_scales(scalings, axes, to_doubles(target));
  } else {
    apply_sizes(scalings, axes, to_ints(target), op.aspect);
  }
  return scalings;
}

/// Where an output pixel lies in the input. In float this is ONNX Runtime's arithmetic step by step, which decides
/// ties and borders as it does.
template <class Real>
Real source_coordinate(ResizeCoordinates coordinates, const Scaling& scaling, int64_t output_pixel) {
  const auto x = static_cast<Real>(output_pixel);
  const auto scale = static_cast<Real>(scaling.scale);
  const auto input = static_cast<Real>(scaling.input);
  const auto output = static_cast<Real>(scaling.output);
  const auto start = static_cast<Real>(scaling.roi_start);
  const auto end = static_cast<Real>(scaling.roi_end);
  constexpr Real half = 0.5;
  switch (coordinates) {
    case ResizeCoordinates::HalfPixel: return (x + half) / scale - half;
    case ResizeCoordinates::HalfPixelSymmetric: {
      const Real offset = input / 2 * (1 - output / (scale * input));
      return static_cast<Real>(offset + (x + 0.5) / scale - 0.5);
    }
    case ResizeCoordinates::PytorchHalfPixel: return output > 1 ? (x + half) / scale - half : 0;
    case ResizeCoordinates::AlignCorners: return output > 1 ? x * (input - 1) / (output - 1) : 0;
    case ResizeCoordinates::Asymmetric: return x / scale;
    case ResizeCoordinates::TfHalfPixelForNearest: return (x + half) / scale;
    case ResizeCoordinates::TfCropAndResize: break;
  }
  if (output > 1) return start * (input - 1) + x * (end - start) * (input - 1) / (output - 1);
  return half * (start + end) * (input - 1);
}

double nearest_pixel(ResizeRounding rounding, double x) {
  // A rounding error in the scale must not break a tie. ONNX Runtime allows the same slack.
  constexpr double tie_slack = 1e-6;
  switch (rounding) {
    case ResizeRounding::HalfDown: return std::ceil(x - 0.5 - tie_slack);
    case ResizeRounding::HalfUp: return std::floor(x + 0.5 + tie_slack);
    case ResizeRounding::Floor: return std::floor(x);
    case ResizeRounding::Ceil: break;
  }
  return std::ceil(x);
}

/// The pixel of the input that is closest to a whole coordinate, which may be NaN.
int64_t clamp_pixel(double x, int64_t extent) {
  return x > 0 ? static_cast<int64_t>(std::min(x, static_cast<double>(extent - 1))) : 0;
}

/// Appends the taps of an interpolated output at `x`. The filter is widened by 1 / `sharpness`.
void add_filter_taps(const Resize& op, double x, double sharpness, ResizeAxis& axis) {
  const int64_t taps_on_left = axis.taps / 2 - 1;
  double sum = 0;
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const double pixel = std::floor(x) + static_cast<double>(tap - taps_on_left);
    const double distance = std::abs(pixel - x) * sharpness;
    double weight =
        op.mode == ResizeMode::Linear ? std::max(1 - distance, 0.0) : cubic_weight(distance, op.cubic_coefficient);
    if (op.exclude_outside && (pixel < 0 || pixel >= static_cast<double>(axis.input))) weight = 0;
    // A tap outside the widened filter reads its middle, so that a NaN from there does not come in.
    const bool is_spare = op.antialias && distance >= (op.mode == ResizeMode::Linear ? 1 : 2);
    axis.indices.push_back(clamp_pixel(is_spare ? std::floor(x + 0.5) : pixel, axis.input));
    axis.weights.push_back(weight);
    sum += weight;
  }
  if (sum == 0 || !(op.antialias || op.exclude_outside)) return;
  for (double& weight : std::span(axis.weights).last(axis.taps)) weight /= sum;
}

ResizeAxis resolve_axis(const Resize& op, const Scaling& scaling) {
  const bool unchanged = scaling.scale == 1 && scaling.roi_start == 0 && scaling.roi_end == 1;
  const bool picks = unchanged || op.mode == ResizeMode::Nearest;
  const double sharpness = op.antialias ? std::min(scaling.scale, 1.0) : 1;
  ResizeAxis axis{scaling.input, scaling.output};
  if (axis.output == 0) return axis;
  if (!picks) axis.taps = 2 * static_cast<int64_t>(std::ceil((op.mode == ResizeMode::Linear ? 1 : 2) / sharpness));
  const size_t entries = checked_byte_size(DType::Float64, {axis.output, axis.taps}) / sizeof(double);
  axis.indices.reserve(entries);
  axis.weights.reserve(entries);

  for (int64_t o = 0; o < axis.output; ++o) {
    const double x = source_coordinate<float>(op.coordinates, scaling, o);
    if (picks) {
      axis.indices.push_back(unchanged ? o : clamp_pixel(nearest_pixel(op.rounding, x), axis.input));
      axis.weights.push_back(1);
    } else {
      add_filter_taps(op, source_coordinate<double>(op.coordinates, scaling, o), sharpness, axis);
    }
    const bool inside = unchanged || (x >= 0 && x <= static_cast<double>(axis.input - 1));
    if (op.coordinates == ResizeCoordinates::TfCropAndResize && !inside) {
      axis.outside.resize(axis.output);
      axis.outside[o] = true;
    }
  }
  return axis;
}

Tensor interpolate(const Tensor& input, int position, const ResizeAxis& axis) {
  Shape shape = input.shape();
  shape[position] = axis.output;
  const int64_t outer = extent_product(shape, 0, position);
  const int64_t inner = extent_product(shape, position + 1, shape.size());
  const ComputeValues<double> x(input);
  ComputeBuffer<double> y(shape);
  double* to = y.data();
  for (int64_t block = 0; block < outer; ++block) {
    for (int64_t o = 0; o < axis.output; ++o, to += inner) {
      for (int64_t tap = o * axis.taps; tap < (o + 1) * axis.taps; ++tap) {
        const double* from = x.data() + (block * axis.input + axis.indices[tap]) * inner;
        for (int64_t i = 0; i < inner; ++i) to[i] += axis.weights[tap] * from[i];
      }
    }
  }
  return y.tensor();
}

/// Doubles as `dtype`. Integers take the nearest value that they can hold.
Tensor rounded(const Tensor& doubles, DType dtype) {
  if (!is_integer(dtype)) return convert(doubles, dtype);
  const auto lowest = lowest_value<double>(dtype);
  const auto highest = highest_value<double>(dtype);
  ComputeBuffer<double> values(doubles);
  for (int64_t i = 0; i < doubles.size(); ++i) values[i] = std::clamp(std::nearbyint(values[i]), lowest, highest);
  return convert(values.tensor(), dtype);
}

Tensor extrapolate(const Tensor& y, int position, const ResizeAxis& axis, const Tensor& fill) {
  Ints indices(axis.output);
  for (int64_t o = 0; o < axis.output; ++o) indices[o] = axis.outside[o] ? -1 : o;
  return taken_slices(y, position, indices, fill.bytes());
}

/// The length of the roi, the scales or the sizes.
int64_t operand_length(const Operands& in, size_t i) {
  if (!in.has(i)) return 0;
  require(in[i].rank() <= 1, "input {} must be a list, but is {}", i, in[i]);
  return in[i].shape ? element_count(*in[i].shape) : unknown_dim;
}

}  // namespace

std::span<const std::string_view> enum_names(ResizeMode) {
  static constexpr auto names = std::to_array<std::string_view>({"nearest", "linear", "cubic"});
  return names;
}

std::span<const std::string_view> enum_names(ResizeCoordinates) {
  static constexpr auto names =
      std::to_array<std::string_view>({"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                       "asymmetric", "tf_half_pixel_for_nearest", "tf_crop_and_resize"});
  return names;
}

std::span<const std::string_view> enum_names(ResizeRounding) {
  static constexpr auto names = std::to_array<std::string_view>({"half_down", "half_up", "floor", "ceil"});
  return names;
}

std::span<const std::string_view> enum_names(ResizeAspect) {
  static constexpr auto names = std::to_array<std::string_view>({"stretch", "not_larger", "not_smaller"});
  return names;
}

bool ResizeAxis::is_identity() const {
  if (input != output || taps != 1 || !outside.empty()) return false;
  for (int64_t o = 0; o < output; ++o) {
    if (indices[o] != o || weights[o] != 1) return false;
  }
  return true;
}

std::vector<ResizeAxis> Resize::resolve(const Shape& shape, const Tensor& roi, const Tensor& scales,
                                        const Tensor& sizes) const {
  const Ints resized = resized_axes(*this, static_cast<int>(shape.size()));
  std::vector<Scaling> scalings = scalings_of(*this, shape, resized, scales.size() > 0 ? scales : sizes);
  if (coordinates == ResizeCoordinates::TfCropAndResize && roi.size() > 0) {
    const std::vector<double> bounds = to_doubles(roi);
    for (size_t i = 0; i < resized.size(); ++i) {
      scalings[resized[i]].roi_start = bounds.at(i);
      scalings[resized[i]].roi_end = bounds.at(resized.size() + i);
    }
  }
  std::vector<ResizeAxis> result(scalings.size());
  for (size_t axis = 0; axis < result.size(); ++axis) result[axis] = resolve_axis(*this, scalings[axis]);
  return result;
}

void Resize::fields(FieldVisitor& visit) {
  visit("mode", mode);
  visit("coordinates", coordinates);
  visit("rounding", rounding);
  visit("aspect", aspect);
  visit("axes", axes);
  visit("cubic_coefficient", cubic_coefficient);
  visit("extrapolation", extrapolation);
  visit("exclude_outside", exclude_outside);
  visit("antialias", antialias);
}

Types Resize::infer(const Operands& in) const {
  expect_inputs(in, 1, 4);
  if (mode != ResizeMode::Nearest) expect_number(in, 0);
  const int64_t scales = operand_length(in, 2);
  const int64_t sizes = operand_length(in, 3);
  require((scales != 0 || sizes != 0) && (scales <= 0 || sizes <= 0), "exactly one of scales and sizes must be given");
  if (scales > 0) expect_float(in, 2);
  if (sizes > 0) list_length(in, 3);
  const int64_t count = std::max(scales, sizes) > 0 ? std::max(scales, sizes) : unknown_dim;
  const Type& x = in[0];
  if (!x.shape && (!axes.empty() || count == unknown_dim)) return one_output(x.dtype, std::nullopt);

  Shape shape = x.shape ? *x.shape : *one_output_of_rank(x.dtype, count)[0].shape;
  const Ints resized = resized_axes(*this, static_cast<int>(shape.size()));
  same_extent(count, std::ssize(resized), "the numbers of scales or sizes and of resized axes");
  if (coordinates == ResizeCoordinates::TfCropAndResize && operand_length(in, 1) > 0) {
    expect_float(in, 1);
    same_extent(operand_length(in, 1), 2 * std::ssize(resized), "the numbers of roi bounds given and needed");
  }
  if (const Tensor* target = count == unknown_dim ? nullptr : in.value(scales > 0 ? 2 : 3)) {
    const std::vector<Scaling> scalings = scalings_of(*this, shape, resized, *target);
    for (const int64_t axis : resized) shape[axis] = scalings[axis].output;
  } else {
    for (const int64_t axis : resized) shape[axis] = unknown_dim;
  }
  return one_output(x.dtype, std::move(shape));
}

void Resize::reference(const Inputs& in, Outputs out) const {
  const auto operand = [&](size_t i) { return in.has(i) ? in[i] : Tensor(); };
  const std::vector<ResizeAxis> resolved = resolve(in[0].shape(), operand(1), operand(2), operand(3));
  Tensor y = in[0];
  for (int axis = y.rank() - 1; axis >= 0; --axis) {
    const ResizeAxis& resampling = resolved[axis];
    if (resampling.is_identity()) continue;
    y = resampling.taps == 1 ? taken_slices(y, axis, resampling.indices) : interpolate(y, axis, resampling);
  }
  const DType dtype = out[0].dtype();
  if (y.dtype() != dtype) y = rounded(y, dtype);
  const Tensor fill = rounded(Tensor::scalar(extrapolation), dtype);
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (!resolved[axis].outside.empty()) y = extrapolate(y, axis, resolved[axis], fill);
  }
  store_result(y, out[0]);
}

}  // namespace plumb
