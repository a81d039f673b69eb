#pragma once

#include "plumb/tensor.h"
#include "tools/verify/diagnosis/cause.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {

/// For whole numbers that are `wanted` quantised. It recovers the scale and the zero point, of the tensor or of each
/// channel.
Explanation explain_integer_codes(const Values& got, const Values& wanted, const Shape& shape);

/// For real numbers that are `wanted` quantised and dequantised again.
Explanation explain_coarse_steps(const Values& got, const Values& wanted);

}  // namespace plumb
