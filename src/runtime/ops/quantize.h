#pragma once

#include "runtime/graph/op.h"

// A scale and its zero point have one shape: one element, one per index of `axis`, or, with a `block_size`, the
// rank of x with one entry per block along `axis`.
namespace plumb {

/// (x, scale, zero_point?) -> saturate(round(x / scale) + zero_point). The division is made in the type of x, and
/// halves go to the even neighbour.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  DType to = DType::UInt8;
  int64_t axis = 1;
  int64_t block_size = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, scale, zero_point?) -> (x - zero_point) * scale, in the type of the scale.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  int64_t axis = 1;
  int64_t block_size = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
