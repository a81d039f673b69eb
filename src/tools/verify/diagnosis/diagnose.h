#pragma once

#include <span>

#include "runtime/graph/network.h"
#include "tools/verify/diagnosis/dumps.h"
#include "tools/verify/diagnosis/fit.h"
#include "tools/verify/diagnosis/mistake.h"
#include "tools/verify/report.h"

namespace plumb {

struct DiagnosisOptions {
  Feeding feeding;
  /// The noise that is no failure: `Nothing`, `Fp16Noise` or `Int8Noise`.
  Rest expected = Rest::Nothing;
};

/// Compares the tensors of one run elsewhere with the true ones, and adds the rows and their causes to `report`.
/// A finding that the report already has from an earlier run is not repeated.
void diagnose(const Network& source, std::span<const Tensor> inputs, const Dumps& dumps,
              const DiagnosisOptions& options, VerifyReport& report);

}  // namespace plumb
