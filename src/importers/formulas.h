#pragma once

#include "importers/expr.h"

// Operators that several formats have, and that no core operator stands for.
namespace plumb {

/// The angle of the point (x, y).
Expr angle_of(Expr y, Expr x);

/// The sum over k of terms[k] * cos(2 pi k n / period), in float64, for n up to the int64 scalar `size`.
Expr cosine_window(Expr size, bool periodic, std::initializer_list<double> terms);

/// [N, image..., rank]: where the matrices `theta` [N, rank, rank + 1] take each pixel. `image` lists `rank` extents.
Expr affine_grid(Expr theta, Expr image, int64_t rank, bool align_corners);

/// Fast R-CNN's pooling of boxes `rois` [count, 5], each an image's index and two corners, into `bins`.
Expr max_roi_pool(Expr x, Expr rois, const Ints& bins, double spatial_scale);

}  // namespace plumb
