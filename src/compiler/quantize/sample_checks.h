#pragma once

// Whether the samples can prove anything.

#include "compiler/quantize/judge.h"

namespace plumb::quantize {

void refuse_blank_samples(const Samples& samples);
/// What is needed, if they are too few or too alike to prove a floor.
std::optional<std::string> why_samples_prove_nothing(const Data& data, const Judge& judge);
/// For each float input.
std::vector<Int8Input> clipped_inputs(const Calibrated& model, const Data& data);

}  // namespace plumb::quantize
