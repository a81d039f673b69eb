#pragma once

#include "tools/verify/diagnosis/value_causes.h"
#include "tools/verify/truth.h"

namespace plumb {

/// Explains `got` as the wanted tensor in another layout, with whatever else `explain_values` then finds.
Explanation explain_layout(const Values& got, const Expectation& wanted);

/// The same for a tensor that Reshape, Transpose and Concat made of others, whose layout may be the one misread.
Explanation explain_earlier_layout(const Values& got, const Truth& truth, ValueId value, double slack);

}  // namespace plumb
