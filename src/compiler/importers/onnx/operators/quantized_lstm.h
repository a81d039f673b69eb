#pragma once

#include "compiler/importers/onnx/operators/quantization.h"
#include "runtime/ops/recurrent.h"

namespace plumb::onnx {

/// One direction of DynamicQuantizeLSTM, with the inputs and outputs of `Recurrent`. As in ONNX Runtime, the whole
/// input is quantised at once, and the hidden state in each step.
Exprs quantized_lstm(const Recurrent& op, const Exprs& inputs, const Quantized& w, const Quantized& r);

}  // namespace plumb::onnx
