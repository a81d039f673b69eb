#pragma once

// A model that was quantised, or given other input and output types, on request. It does not equal its source step by
// step, so the two are compared by their signal-to-noise ratio.

#include "graph/network.h"
#include "verify/report.h"
#include "verify/truth.h"

namespace plumb {

bool is_converted(const Network& model, const Network& source);

/// Adds a row for each tensor that both graphs have, and a finding for an output that is lost in noise. On made-up
/// inputs, which lie outside any calibration, that is only a note.
void check_accuracy(const Network& model, const Truth& own, const Signature& source, const Truth& truth,
                    bool made_up_inputs, VerifyReport& report);

}  // namespace plumb
