#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/verify/report.h"
#include "tools/verify/truth.h"

namespace plumb {

/// Runs the plan once under an observer, and returns its outputs.
using ObservedRun = std::function<std::vector<Tensor>(Observer&)>;

/// One of the plan's outputs, and the one of the source that it must equal.
struct OutputPair {
  std::string name;
  size_t position = 0;
  size_t source_position = 0;
};

/// Judges each step of a run twice: by the reference kernels on its own nodes, which finds a wrong kernel, and by the
/// source graph, which finds a wrong rewrite or weight. Both start from the inputs that the step really had.
BackendReport check_plan(const ObservedRun& run, const Truth& truth, const std::vector<OutputPair>& outputs,
                         Tolerances tolerances = {});

}  // namespace plumb
