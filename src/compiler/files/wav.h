#pragma once

#include <span>

#include "plumb/signature.h"

namespace plumb {

bool looks_like_wav(std::span<const std::byte> bytes);

/// A sound as a value for `input`. A float input gets samples from -1 to 1, and an integer one those of its own range.
/// The channels go on an axis of their number, and are averaged if the input has none.
Tensor read_wav_input(std::span<const std::byte> bytes, const TensorInfo& input);

}  // namespace plumb
