#include "runtime/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "compiler/importers/torch/operator_table.h"
#include "compiler/importers/torch/operators/resize_bytes.h"
#include "runtime/ops/movement.h"

namespace plumb::torch {
namespace {

/// Empty unless every axis has one.
std::vector<double> scale_factors(Call& call) {
  std::vector<double> factors;
  if (call.has("scale_factors")) {
    for (const Argument& factor : call.get("scale_factors").items) {
      supported_if(!factor.is_named(), "its scale factors must be constants");
      factors.push_back(factor.real);
    }
  }
  for (const std::string_view key : {"scales", "scales_d", "scales_h", "scales_w"}) {
    if (call.has(key)) factors.push_back(call.real(key));
  }
  supported_if(factors.empty() || std::ssize(factors) == call.self().rank() - 2,
               "it needs a scale factor for every axis");
  return factors;
}

/// Whether the float32 arithmetic of `Resize` finds PyTorch's extents, which are products in float64.
bool are_exact_in_float(const std::vector<double>& factors) {
  return std::all_of(factors.begin(), factors.end(), [](double factor) { return std::fmod(factor, 1.0 / 64) == 0; });
}

Expr output_extents(Call& call, const std::vector<double>& factors) {
  if (call.has("output_size")) return call.extents("output_size");
  const Expr x = call.self();
  return (x.shape(2).cast(DType::Float64) * x.constant(Tensor::from({std::ssize(factors)}, factors)))
      .cast(DType::Int64);
}

/// Rounded up to float32, so that they never give too few pixels.
Expr scales_of(Expr near, const std::vector<double>& factors) {
  std::vector<float> scales;
  for (const double factor : factors) {
    const auto scale = static_cast<float>(factor);
    scales.push_back(scale < factor ? std::nextafter(scale, HUGE_VALF) : scale);
  }
  return near.constant(Tensor::from({std::ssize(scales)}, scales));
}

bool is_channels_last(const TensorMeta& meta) {
  Ints order{1};
  for (int axis = meta.rank() - 1; axis > 1; --axis) order.push_back(axis);
  order.push_back(0);
  int64_t stride = 1;
  for (const int64_t axis : order) {
    if (meta.example_sizes[axis] != 1 && meta.strides[axis] != stride) return false;
    stride = checked_mul(stride, meta.example_sizes[axis]);
  }
  return true;
}

/// Whether PyTorch's CPU takes its channels-last kernel, as it also does for small images. That kernel picks other
/// pixels in a few cases.
Expr takes_channels_last_kernel(Call& call, Expr sizes) {
  const Expr x = call.self();
  const Expr has_many_channels =
      x.rank() > 3 && is_channels_last(call.self_meta()) ? x.extent(1) > 3 : x.constant(Tensor::scalar(false));
  return x.rank() == 4 ? has_many_channels | (sizes.reduce(ReduceKind::Sum, {0}) <= 128) : has_many_channels;
}

/// The pixel that each output takes, in PyTorch's arithmetic, which decides the ties.
Expr nearest_pixels(Call& call, const Resize& op, Expr input, Expr output, double factor, Expr by_channels_last) {
  const bool from_centers = op.coordinates != ResizeCoordinates::Asymmetric;
  const auto step = [&](DType dtype) {
    const Expr to = output.cast(dtype);
    return factor > 0 ? to.number(1 / factor) : input.cast(dtype) / to;
  };
  const auto outputs = [&](DType dtype) { return output.iota().cast(dtype) + (from_centers ? 0.5 : 0); };
  Expr positions = outputs(DType::Float32) * step(DType::Float32);
  if (from_centers || call.dtype() == DType::Float64) {
    // The other kernel computes in the type of float64 pixels, and takes off half a pixel in a fused multiply-add.
    const DType dtype = call.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
    const double half = from_centers ? 0.5 : 0;
    const Expr corners = (outputs(DType::Float64) * step(dtype).cast(DType::Float64) - half).cast(dtype);
    positions = where(by_channels_last, positions, (corners + half).cast(DType::Float32));
  }
  const Expr pixels = minimum(positions.cast(DType::Int64), input - 1);
  if (from_centers || factor == 0) return pixels;
  // That kernel ignores a factor that leaves the extent as it is, or doubles it.
  const Expr repeats = by_channels_last & (equal(output, input) | equal(output, input * 2));
  return where(repeats, output.iota() * input / output, pixels);
}

/// `Resize` is faster than gathering, so it serves wherever it picks the same pixels.
Expr nearest_resize(Call& call, const Resize& op, Expr sizes, const std::vector<double>& factors) {
  Expr x = call.self();
  const Expr by_channels_last = takes_channels_last_kernel(call, sizes);
  const auto agrees = [&](Expr input, Expr picks, double factor) {
    const std::optional<Ints> pixels = picks.known_ints();
    const std::optional<Ints> extent = input.known_ints();
    if (!pixels || !extent || extent->front() <= 0) return false;
    Resize line = op;
    line.axes = {0};
    const Tensor target = factor > 0 ? Tensor::from<float>({1}, {static_cast<float>(factor)})
                                     : Tensor::from<int64_t>({1}, {std::ssize(*pixels)});
    return line.resolve(*extent, {}, {}, target)[0].indices == *pixels;
  };
  Exprs picks;
  bool resize_serves = are_exact_in_float(factors);
  for (const int64_t axis : op.axes) {
    const double factor = factors.empty() ? 0 : factors[axis - 2];
    const Expr size = sizes.slice(0, axis - 2, axis - 1);
    picks.push_back(nearest_pixels(call, op, x.extent(axis), size, factor, by_channels_last));
    // By a small whole factor or a power of two, no pixel depends on a rounding error, whatever the extent.
    int exponent = 0;
    const bool is_plain =
        (factor >= 1 && factor <= 16 && factor == std::floor(factor)) || std::frexp(factor, &exponent) == 0.5;
    resize_serves = resize_serves && (is_plain || agrees(x.extent(axis), picks.back(), factor));
  }
  if (resize_serves) return factors.empty() ? x.apply(op, {{}, {}, sizes}) : x.apply(op, {{}, scales_of(x, factors)});
  for (const int64_t axis : op.axes) x = x.gather(axis, picks[axis - 2]);
  return x;
}

Expr interpolated_by(Expr x, const Resize& op, Expr sizes, const std::vector<double>& factors) {
  Expr scales = scales_of(x, factors);
  // All of PyTorch's kernels but the plain cubic one copy an axis that keeps its extent.
  const bool may_keep = std::ranges::any_of(factors, [](double factor) { return factor > 1 && factor < 2; });
  if (may_keep && (op.mode == ResizeMode::Linear || op.antialias))
    scales = where(equal(sizes, x.shape(2)), scales.number(1), scales);
  const Expr y = x.apply(op, {{}, scales});
  if (are_exact_in_float(factors) || (sizes.is_constant() && y.shape(2).known_ints() == sizes.known_ints())) return y;
  return y.apply(Slice{}, {x.ints(Ints(op.axes.size(), 0)), sizes, x.ints(op.axes)});
}

Expr resized(Call& call, Resize op) {
  Expr x = call.self();
  require(x.rank() > 2, "its input {} has no spatial axes", x.type());
  for (int axis = 2; axis < x.rank(); ++axis) op.axes.push_back(axis);
  const bool aligns = call.flag("align_corners");
  if (aligns) op.coordinates = ResizeCoordinates::AlignCorners;
  const std::vector<double> factors = scale_factors(call);
  const Expr sizes = output_extents(call, factors);
  if (op.mode == ResizeMode::Nearest) return nearest_resize(call, op, sizes, factors);
  if (x.dtype() == DType::UInt8) {
    for (int axis = x.rank() - 1; axis >= 2; --axis)
      x = resize_bytes(x, op, axis, sizes.slice(0, axis - 2, axis - 1), factors.empty() ? 0 : factors[axis - 2]);
    return x;
  }
  // Aligned corners depend on the extents alone.
  if (factors.empty() || (aligns && !are_exact_in_float(factors))) return x.apply(op, {{}, {}, sizes});
  return interpolated_by(x, op, sizes, factors);
}

template <ResizeCoordinates coordinates>
Results nearest(Call& call) {
  return resized(call, {ResizeMode::Nearest, coordinates, ResizeRounding::Floor});
}

template <ResizeMode mode>
Results interpolate(Call& call) {
  return resized(call, {mode});
}

template <ResizeMode mode>
Results antialiased(Call& call) {
  supported_if(!call.flag("align_corners"), "antialiasing with align_corners is not supported");
  return resized(call, {.mode = mode, .cubic_coefficient = -0.5, .exclude_outside = true, .antialias = true});
}

constexpr SourceOperator operators[] = {
    {"aten._upsample_bicubic2d_aa", antialiased<ResizeMode::Cubic>},
    {"aten._upsample_bilinear2d_aa", antialiased<ResizeMode::Linear>},
    {"aten._upsample_nearest_exact1d", nearest<ResizeCoordinates::TfHalfPixelForNearest>},
    {"aten._upsample_nearest_exact2d", nearest<ResizeCoordinates::TfHalfPixelForNearest>},
    {"aten._upsample_nearest_exact3d", nearest<ResizeCoordinates::TfHalfPixelForNearest>},
    {"aten.upsample_bicubic2d", interpolate<ResizeMode::Cubic>},
    {"aten.upsample_bilinear2d", interpolate<ResizeMode::Linear>},
    {"aten.upsample_linear1d", interpolate<ResizeMode::Linear>},
    {"aten.upsample_nearest1d", nearest<ResizeCoordinates::Asymmetric>},
    {"aten.upsample_nearest2d", nearest<ResizeCoordinates::Asymmetric>},
    {"aten.upsample_nearest3d", nearest<ResizeCoordinates::Asymmetric>},
    {"aten.upsample_trilinear3d", interpolate<ResizeMode::Linear>},
};

}  // namespace

Family resize_operators() { return operators; }

}  // namespace plumb::torch
