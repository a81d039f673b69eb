#pragma once

#include <cmath>

namespace plumb {

/// Whether a number is a whole multiple of 1/4096, as the weights of a box, binomial or edge filter are, and trained
/// weights are not. Sums of such weights times masks or 8-bit pixels are exact in float32, in any order.
inline bool is_short_fraction(double number) { return number * 4096 == std::floor(number * 4096); }

}  // namespace plumb
