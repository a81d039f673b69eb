#pragma once

#include "runtime/ops/builder.h"
#include "runtime/ops/frame.h"

namespace plumb {

/// A `SampleFrame` in operators that ONNX has.
ValueId spell_out_frame(Builder& builder, const SampleFrame& op, const ValueIds& inputs);

}  // namespace plumb
