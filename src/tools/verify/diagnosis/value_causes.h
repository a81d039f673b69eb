#pragma once

#include "plumb/tensor.h"
#include "tools/verify/diagnosis/cause.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {

/// True values, and how closely correct data follows them.
struct Expectation {
  Values values;
  Shape shape;
  DType dtype = DType::Float32;
  double slack = 0;  ///< Allowed on top of the type's tolerance, as for text with few decimals.

  static Expectation of(const Tensor& tensor, double slack = 0);
  bool is_met_by(const Values& got) const;
};

/// Explains values that are in the right order: by a short float type, clipping, quantisation, a factor or an offset.
Explanation explain_values(const Values& got, const Expectation& wanted);

}  // namespace plumb
