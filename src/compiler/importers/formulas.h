#pragma once

#include "compiler/importers/expr.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/quantize.h"

// Lowerings that several formats share.
namespace plumb {

/// Whether the sign of a float is set, as it is for -0.
Expr has_minus_sign(Expr x);

/// a / b rounded down, as Python has it: for floats, what goes with the exact remainder.
Expr floor_quotient(Expr a, Expr b);
/// The remainder of that. A zero keeps the sign of `a`.
Expr floor_remainder(Expr a, Expr b);

/// A constant list of axes of `x` without repeats. A computed one stays as it is.
Expr distinct_axes(Expr axes, Expr x);

/// The angle of the point (x, y).
Expr angle_of(Expr y, Expr x);

/// The sum over k of terms[k] * cos(2 pi k n / period), in float64, for n up to the int64 scalar `size`.
Expr cosine_window(Expr size, bool periodic, std::initializer_list<double> terms);

/// [N, image..., rank]: where the matrices `theta` [N, rank, rank + 1] take each pixel. `image` lists `rank` extents.
Expr affine_grid(Expr theta, Expr image, int64_t rank, bool align_corners);

/// Fast R-CNN's pooling of boxes `rois` [count, 5], each an image's index and two corners, into `bins`.
Expr max_roi_pool(Expr x, Expr rois, const Ints& bins, double spatial_scale);

/// Where each tap of each window lies along one spatial axis, counted from the start of the padding. The result
/// broadcasts over [taps..., windows...].
Expr tap_positions(const Window& window, int axis, Expr taps, Expr windows);

/// A convolution without a bias, whose taps are moved by `offsets` and weighed by `mask`, if there is one.
Expr deformable_conv(Expr x, Expr filter, Expr offsets, Expr mask, const Conv& conv, int64_t offset_groups);

/// Constants are not folded, so that the passes can find the layers that run on integers.
Expr dequantize(const Dequantize& op, Expr x, Expr scale, Expr zero_point);

/// Weights [outputs, depth] with a scale, and perhaps a zero point, for each `block` of a row.
struct BlockWeights {
  Expr codes;
  Expr scales;
  Expr zero_points;
  int64_t block = 0;

  Expr real() const { return dequantize({1, block}, codes, scales, zero_points); }
};

/// x @ weights^T + bias. With `may_round`, x is rounded to 8 bits where that makes the product one of integers.
Expr block_product(Expr x, BlockWeights weights, Expr bias, bool may_round);

}  // namespace plumb
