#pragma once

#include "runtime/graph/op.h"

namespace plumb {

/// (a, b, bias [N]?) -> a @ b + bias, as NumPy's matmul. With a bias, b has rank 2 or more.
/// All inputs have one type; integer sums are exact and wrap.
struct MatMul {
  static constexpr std::string_view name = "MatMul";

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (q [..., Q, D], k [..., K, D], v [..., K, E], mask?) -> softmax(scale * q @ k^T + mask) @ v.
/// The leading axes broadcast. The mask has the type of q and broadcasts to the scores [..., Q, K] without widening
/// them.
struct Attention {
  static constexpr std::string_view name = "Attention";
  double scale = 1;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
