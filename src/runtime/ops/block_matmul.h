#pragma once

#include "runtime/ops/builder.h"

namespace plumb {

/// (a [..., K], b [K, N], bias [N]?) -> `MatMul` in float32, with each `block` elements of a row of `a` first rounded
/// to whole multiples of their largest magnitude / 127. With weights in blocks of integers, the sums are then integers.
struct BlockMatMul {
  static constexpr std::string_view name = "BlockMatMul";
  static constexpr int64_t block = 32;
  /// Stands in for any smaller magnitude, whose reciprocal might overflow.
  static constexpr float least_magnitude = 1e-30F;

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
  /// The same in plain operators.
  static ValueId decompose(Builder& builder, const ValueIds& inputs);
};

}  // namespace plumb
