#pragma once

#include "support/tensors.h"

namespace plumb::test {

/// What real signals and pictures hold, and uniform noise does not.
enum class Awkward {
  Outliers,  ///< A few elements of 1e4 to 1e8.
  Holes,     ///< A few NaNs and infinities.
  Silence,   ///< Stretches of zeros, and others that are 1e4 times fainter than the rest.
  Mask,      ///< Stretches of ones and of zeros.
};
constexpr Awkward awkward_kinds[] = {Awkward::Outliers, Awkward::Holes, Awkward::Silence, Awkward::Mask};

/// A changed copy of a float32 tensor. Other types stay as they are.
Tensor made_awkward(Rng& rng, const Tensor& tensor, Awkward kind);

}  // namespace plumb::test
