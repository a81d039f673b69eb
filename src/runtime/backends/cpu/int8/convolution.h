#pragma once

#include "runtime/backends/cpu/int8/layer.h"

// The parts of `images`.
namespace plumb::cpu::int8 {

PackedLayer layer_of(Lowering& plan, const ImageNode& conv);

/// A product by constant weights: bytes where that is exact, and otherwise int16. With `reads_raw` its rows are the
/// layer's own values, and otherwise they are in the product's `OperandForm`.
Product constant_product(Lowering& plan, const PackedLayer& layer, int64_t groups, int64_t run_taps, bool reads_raw);

/// A dense copy of a channels-last input in `form`, with the zero point around it as the axes ask.
View padded_operand(Lowering& plan, const View& input, const ZeroPoint& zero_point, const OperandForm& form,
                    const std::vector<WindowAxis>& axes);

bool suits_depthwise(const Lowering& plan, const ImageNode& conv);
WindowKernel depthwise_kernel(Lowering& plan, const ImageNode& conv, Activation none);
bool emit_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue);

}  // namespace plumb::cpu::int8
