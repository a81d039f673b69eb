#pragma once

#include "runtime/graph/op.h"

namespace plumb {

/// (x [..., 1 or 2], length?, axis) -> [..., 2]: the discrete Fourier transform of real or complex data, cut or
/// padded to `length`. `onesided` keeps the first length / 2 + 1 bins; with `inverse` it takes those and gives the
/// real signal [..., 1].
struct Dft {
  static constexpr std::string_view name = "DFT";
  static constexpr uint32_t shape_operands = operand_set(1, 2);
  bool inverse = false;
  bool onesided = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x [..., N, N]) -> [...].
struct Determinant {
  static constexpr std::string_view name = "Determinant";

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
