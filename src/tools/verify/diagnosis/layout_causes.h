#pragma once

#include "tools/verify/diagnosis/value_causes.h"
#include "tools/verify/truth.h"

namespace plumb {

/// As `fit_values`, in the tensor's own layout or in any other.
Fit fit_any_layout(const Values& got, const Expectation& wanted);

/// For a tensor that Reshape, Transpose and Concat made of others, whose layout may be the one misread.
Fit fit_earlier_layout(const Values& got, const Expectation& wanted, const Truth& truth, ValueId value);

}  // namespace plumb
