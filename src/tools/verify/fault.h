#pragma once

#include <string>
#include <vector>

#include "runtime/graph/network.h"
#include "tools/verify/replay.h"

namespace plumb {

/// The first wrong tensor, and the part of the model that should have given it.
struct Fault {
  Network step;  ///< Its one output is the tensor.
  std::vector<Tensor> inputs;
  Tensor wanted;
  Tensor got;
  std::string backend;  ///< Empty for another runtime's data.

  const std::string& tensor() const { return step.signature.outputs.front().name; }
};

/// Makes a model of the replay's nodes, whose output is `result`, called `name`.
Fault isolate(const Replay& replay, ValueId result, const std::string& name, Tensor got);

}  // namespace plumb
