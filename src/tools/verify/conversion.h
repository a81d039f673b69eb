#pragma once

// A model that was quantised, or given other input and output types, on request. It does not equal its source step by
// step, so the two are compared by their signal-to-noise ratio.

#include <optional>
#include <span>

#include "runtime/graph/network.h"
#include "tools/verify/report.h"
#include "tools/verify/truth.h"

namespace plumb {

bool is_converted(const Network& model, const Network& source);

/// `source` behind the input formats that `model` was compiled with. Nothing if there are none, if `source` has them
/// already, or if they do not fit it.
std::optional<Network> with_preprocessing_of(const Network& model, Network source);

/// The graph of a model that Plumb quantised, with real numbers under the names that its values have.
Graph with_real_inner_tensors(const Network& model);

/// Adds a row for each tensor that both graphs have, and a finding for an output that is lost in noise. On made-up
/// inputs, which lie outside any calibration, that is only a note. `given` are the inputs before any rounding.
void check_accuracy(const Network& model, const Truth& own, const Signature& source, const Truth& truth,
                    std::span<const Tensor> given, bool made_up_inputs, VerifyReport& report);

}  // namespace plumb
