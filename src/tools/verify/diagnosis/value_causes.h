#pragma once

#include <optional>

#include "tools/verify/diagnosis/fit.h"

namespace plumb {

/// Accounts for values that are in the right order: as they are, or by clipping, integer codes, a factor or an offset.
Fit fit_values(const Values& got, const Expectation& wanted);
/// Only as they are, or by clipping.
Fit fit_clipping(const Values& got, const Expectation& wanted);

/// Data that is the true tensor, rounded once.
struct Rounding {
  Cause cause;
  Rest rest = Rest::Unexplained;  ///< The noise that it counts as. Overflow is none.
};
std::optional<Rounding> rounding_of(const Values& got, const Expectation& wanted);

}  // namespace plumb
