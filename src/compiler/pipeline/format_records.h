#pragma once

#include <map>

#include "plumb/input_format.h"
#include "plumb/provenance.h"

// Input formats in a model's provenance.
namespace plumb {

/// By the name of the source's input.
using InputFormats = std::map<std::string, InputFormat>;

void record_input_format(Provenance& provenance, const std::string& input, const InputFormat& wanted);

/// What was recorded. The oldest artifacts say only what their pixels are.
InputFormats recorded_cameras(const Provenance& provenance);
/// Those of them that were recorded in full.
InputFormats recorded_input_formats(const Provenance& provenance);

}  // namespace plumb
