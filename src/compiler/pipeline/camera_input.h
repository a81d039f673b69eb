#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "plumb/input_format.h"
#include "plumb/model.h"
#include "runtime/graph/network.h"

namespace plumb {

using InputFormats = std::map<std::string, InputFormat>;
using PixelFormats = std::map<std::string, PixelFormat>;

std::span<const std::string_view> enum_names(PixelFormat);

/// Puts the preprocessing in front of the inputs that `formats` names. `source` is the signature as imported.
void apply_input_formats(Network& network, const Signature& source, const InputFormats& formats);

/// What `apply_input_formats` was given, where the provenance records all of it.
InputFormats recorded_input_formats(const Provenance& provenance);
/// Their pixels, which every artifact records.
PixelFormats recorded_pixel_formats(const Provenance& provenance);

/// The sample with any camera bytes in it turned into what the source model takes.
NamedTensors preprocess_camera_bytes(NamedTensors sample, const Signature& source, const InputFormats& formats);

/// (x - mean) / deviation in float32, along the axis that holds the channels.
Tensor normalize_pixels(const Tensor& pixels, const InputFormat& format);

}  // namespace plumb
