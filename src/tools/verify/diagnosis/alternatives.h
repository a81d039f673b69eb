#pragma once

#include "tools/verify/diagnosis/case.h"

namespace plumb {

/// What a case may hold instead: another output, its own values without a last Softmax or Sigmoid, or those after a
/// fused clamp. It adds the values that this needs to `truth`.
std::vector<Alternative> alternatives_of(const Case& one, const std::vector<Target>& outputs, Truth& truth);

/// For a dump that holds the values of `other`.
Cause swapped_with(const Dump& dump, const Target& other);

}  // namespace plumb
