#pragma once

#include "runtime/backends/cpu/int8/layer.h"

namespace plumb::cpu::int8 {

/// A layer over channels-last views, whose channels are adjacent. The result fits `Fit::Rows`.
struct Convolution {
  PackedLayer layer;
  std::vector<WindowAxis> axes;
  int64_t groups = 1;
  View in;
  View out;
};

/// The two axes of an image. A line of pixels counts as an image of one row.
struct Plane {
  Slide y;
  Slide x;
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;

  static Plane of(const std::vector<WindowAxis>& axes, const View& in);
};

/// The input in `form`, dense, with the zero point before it as the axes ask and after it up to the `extents`. Strides
/// count bytes.
View padded_operand(Lowering& plan, const Convolution& conv, const OperandForm& form, const Shape& extents);

/// These two return false, having changed nothing, if their method does not fit or pay.
bool emit_depthwise(Lowering& plan, const Convolution& conv);
bool emit_winograd(Lowering& plan, const Convolution& conv);

}  // namespace plumb::cpu::int8
