#pragma once

// Which of the model's tensors each dump stands for.

#include "plumb/signature.h"
#include "tools/verify/diagnosis/dumps.h"
#include "tools/verify/truth.h"

namespace plumb {

/// One of the model's tensors, in the source's layout.
struct Target {
  std::string name;
  ValueId value = no_value;
};

struct Pairing {
  /// For each dump; without a value if it stands for none.
  std::vector<Target> targets;
  std::vector<Target> outputs;
};

/// By name, else by number among the outputs, else by content.
Pairing pair_dumps(const std::vector<Dump>& dumps, const Signature& signature, Truth& truth);

}  // namespace plumb
