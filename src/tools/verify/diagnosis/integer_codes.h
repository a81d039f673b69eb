#pragma once

#include "tools/verify/diagnosis/fit.h"

namespace plumb {

/// For whole numbers that are `wanted` quantised. It recovers the scale and the zero point, of the tensor or of each
/// channel.
Fit fit_integer_codes(const Values& got, const Expectation& wanted);

}  // namespace plumb
