#pragma once

#include "runtime/graph/op.h"

namespace plumb {

/// (x) -> exp(x) / sum(exp(x)) along one axis, or its logarithm.
struct Softmax {
  static constexpr std::string_view name = "Softmax";
  int64_t axis = -1;
  bool log = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, scale?, bias?) -> (x - mean) / sqrt(variance + epsilon) * scale + bias, with moments taken over `axes`.
/// Scale and bias broadcast to x without widening it. This is layer, instance and group normalisation, and without
/// `center` (the mean is then taken as 0) RMS normalisation.
struct Norm {
  static constexpr std::string_view name = "Norm";
  Ints axes;
  double epsilon = 1e-5;
  bool center = true;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
