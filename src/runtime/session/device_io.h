#pragma once

#include "plumb/signature.h"
#include "runtime/ops/builder.h"

namespace plumb {

/// Rounds float32 values to the quantised values that `info` declares.
ValueId quantized_as(Builder& builder, ValueId real, const TensorInfo& info);

}  // namespace plumb
