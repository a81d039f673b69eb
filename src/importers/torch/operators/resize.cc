#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "importers/torch/operator_table.h"
#include "ops/movement.h"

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
  return std::all_of(factors.begin(), factors.end(),
                     [](double factor) { return factor == static_cast<float>(factor); });
}

Expr output_extents(Call& call, const std::vector<double>& factors) {
  if (call.has("output_size")) return call.extents("output_size");
  const Expr x = call.self();
  return (x.shape(2).cast(DType::Float64) * x.constant(Tensor::from({std::ssize(factors)}, factors)))
      .cast(DType::Int64);
}

/// The pixel that each output takes, in PyTorch's float32 arithmetic, which decides the ties.
Expr nearest_pixels(Expr input, Expr output, double factor, bool exact) {
  const Expr from = input.cast(DType::Float32);
  const Expr to = output.cast(DType::Float32);
  const Expr step = factor > 0 ? from.number(1 / factor) : from / to;
  return minimum((to.iota() + (exact ? 0.5 : 0)) * step, from - 1).cast(DType::Int64);
}

/// Nothing if `op` picks the same pixels. It is taken to do so for free extents, unless a factor is inexact.
std::optional<Expr> with_pytorchs_ties(Expr x, const Resize& op, Expr sizes, const std::vector<double>& factors) {
  Exprs picks;
  bool agrees = are_exact_in_float(factors);
  for (const int64_t axis : op.axes) {
    const double factor = factors.empty() ? 0 : factors[axis - 2];
    const Expr size = sizes.slice(0, axis - 2, axis - 1);
    picks.push_back(nearest_pixels(x.extent(axis), size, factor, op.coordinates != ResizeCoordinates::Asymmetric));
    const std::optional<Ints> known = picks.back().known_ints();
    if (!agrees || !known || x.dim(axis) <= 0) continue;
    Resize line = op;
    line.axes = {0};
    const Tensor target = factor > 0 ? Tensor::from<float>({1}, {static_cast<float>(factor)})
                                     : Tensor::from<int64_t>({1}, {std::ssize(*known)});
    agrees = line.resolve({x.dim(axis)}, {}, {}, target)[0].indices == *known;
  }
  if (agrees) return {};
  for (const int64_t axis : op.axes) x = x.gather(axis, picks[axis - 2]);
  return x;
}

Expr resized_by(Expr x, const Resize& op, Expr sizes, const std::vector<double>& factors) {
  std::vector<float> scales;
  for (const int64_t axis : op.axes) {
    const double factor = factors[axis - 2];
    auto scale = static_cast<float>(factor);
    // Rounded up, a scale never gives too few pixels.
    if (scale < factor) scale = std::nextafter(scale, HUGE_VALF);
    // PyTorch's linear kernels copy an axis that keeps its extent.
    const bool is_kept = x.dim(axis) > 0 && sizes.at(0, axis - 2).known_scalar() == x.dim(axis);
    scales.push_back(is_kept && op.mode == ResizeMode::Linear && !op.antialias ? 1 : scale);
  }
  const Expr y = x.apply(op, {{}, x.constant(Tensor::from({std::ssize(scales)}, scales))});
  if (are_exact_in_float(factors) || (sizes.is_constant() && y.shape(2).known_ints() == sizes.known_ints())) return y;
  return y.apply(Slice{}, {x.ints(Ints(op.axes.size(), 0)), sizes, x.ints(op.axes)});
}

Expr resized(Call& call, Resize op) {
  const Expr x = call.self();
  require(x.rank() > 2, "its input {} has no spatial axes", x.type());
  for (int axis = 2; axis < x.rank(); ++axis) op.axes.push_back(axis);
  const bool aligns = call.flag("align_corners");
  if (aligns) op.coordinates = ResizeCoordinates::AlignCorners;
  const std::vector<double> factors = scale_factors(call);
  const Expr sizes = output_extents(call, factors);
  if (op.mode == ResizeMode::Nearest) {
    if (const std::optional<Expr> picked = with_pytorchs_ties(x, op, sizes, factors)) return *picked;
  }
  // Aligned corners depend on the extents alone.
  if (factors.empty() || (aligns && !are_exact_in_float(factors))) return x.apply(op, {{}, {}, sizes});
  return resized_by(x, op, sizes, factors);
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
