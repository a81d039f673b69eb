#pragma once

// From the judgements of a run's cases to the rows and findings of the report.

#include <functional>

#include "tools/verify/diagnosis/case.h"
#include "tools/verify/report.h"

namespace plumb {

struct Outcome {
  std::vector<Judgement> judgements;
  /// For each case: whether it was judged on inputs with a mistake, of `input_kind`.
  std::vector<bool> has_wrong_input;
  std::string input_kind;
};

/// `total_noise` gives that of a case's tensor, with all the layers before it. Noise up to `expected` is no finding.
void conclude(const std::vector<Case>& cases, Outcome outcome, const Truth& truth,
              const std::function<Noises(ValueId)>& total_noise, Rest expected, VerifyReport& report);

}  // namespace plumb
