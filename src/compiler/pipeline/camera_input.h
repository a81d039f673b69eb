#pragma once

#include "compiler/pipeline/format_records.h"
#include "plumb/model.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Puts the preprocessing in front of the inputs that `formats` names. `source` is the signature as imported.
void apply_input_formats(Network& network, const Signature& source, const InputFormats& formats);

/// The sample with any whole frames in it turned into what the source model takes.
NamedTensors preprocess_camera_bytes(NamedTensors sample, const Signature& source, const InputFormats& formats);

/// (x - mean) / deviation in float32, along the axis that holds the channels.
Tensor normalize_pixels(const Tensor& pixels, const InputFormat& format);

}  // namespace plumb
