#pragma once

#include "ops/builder.h"
#include "plumb/signature.h"

namespace plumb {

/// Rounds float32 values to the levels that `info` declares.
ValueId quantized_as(Builder& builder, ValueId real, const TensorInfo& info);

}  // namespace plumb
