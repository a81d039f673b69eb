#pragma once

#include "tools/verify/diagnosis/cause.h"
#include "tools/verify/diagnosis/piece.h"
#include "tools/verify/truth.h"

namespace plumb {

/// A way in which converters get an operator wrong.
struct Misreading {
  Substitute substitute;
  Cause cause;
};

std::vector<Misreading> misreadings_of(const Truth& truth, NodeId node);

/// "node 'conv3' (Conv), which is Conv(strides=[2,2], ...),".
std::string describe_with_attributes(const Node& node);

}  // namespace plumb
