#pragma once

// Causes that act on the whole run, so that only running the model again can reproduce them.

#include "tools/verify/diagnosis/input_causes.h"
#include "tools/verify/diagnosis/value_causes.h"
#include "tools/verify/truth.h"

namespace plumb {

/// Data of the right size that nothing about the tensor itself explains.
struct Suspect {
  ValueId value = no_value;
  Values got;
  Expectation wanted;
};

struct InputExplanation {
  InputMistake mistake;
  std::vector<Explanation> rest;  ///< For each suspect, what else happened to it. Absent if it is not reproduced.
};

std::optional<InputExplanation> explain_by_inputs(const std::vector<Suspect>& suspects, const Truth& truth,
                                                  const std::vector<TensorInfo>& declared, const ImageOptions& image);

/// For each suspect: right if float32 rounding strays as far, `precision` if fp16 does, and otherwise absent.
std::vector<Explanation> explain_by_rounding(const std::vector<Suspect>& suspects, const Truth& truth);

}  // namespace plumb
