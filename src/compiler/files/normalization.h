#pragma once

#include "plumb/signature.h"

namespace plumb {

/// Whether pixels from 0 to 255 would be only a guess at what `input` takes.
bool needs_normalization(const TensorInfo& input);
/// Says what is missing, and lists the usual values of --mean and --std.
[[noreturn]] void refuse_missing_normalization();

}  // namespace plumb
